import pcgen_tf as pcg


def spoil(monkeypatch, name, output, change):
    """Makes the files of a format give a changed output."""
    right = vars(pcg.export.formats)[name]

    def opened(path):
        run = right.open(path)
        return lambda **given: {k: change(x) if k == output else x for k, x in run(**given).items()}

    monkeypatch.setattr(pcg.export.formats, name, right._replace(open=opened))
