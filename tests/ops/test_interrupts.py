from tests.processes import run_python


def test_ctrl_c_ends_a_long_call_and_later_calls_work():
    """Each call would take many minutes, so the alarm is no measure of speed."""
    run_python("""
        import os, signal, threading
        import numpy as np, tensorflow as tf
        from pcgen_tf import ops

        # A shell starts its background jobs with the signal ignored.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        rng = np.random.default_rng(0)
        a, b = rng.random((2, 1, 2_000_000, 3), np.float32)
        small = a[:, :2000], b[:, :2000]
        before = float(ops.earth_movers_distance(*small)[0])
        exact = lambda x, y: ops.earth_movers_distance(x, y, 0)
        in_graph = tf.function(exact, autograph=False).get_concrete_function(a, b)
        for call in exact, ops.approx_match_cost, in_graph:
            signal.alarm(60)
            threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
            try:
                call(a, b)
            except KeyboardInterrupt:
                assert float(ops.earth_movers_distance(*small)[0]) == before
            else:
                raise AssertionError("It was not interrupted.")

        # A program that handles the signal itself gets its result.
        signal.signal(signal.SIGINT, lambda *_: None)
        threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
        assert ops.approx_match_cost(a[:, :20_000], b[:, :20_000])[0] > 0
    """)
