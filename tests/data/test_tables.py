import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from pcgen_tf import data
from pcgen_tf.errors import DataWarning, InputError

POINTS = np.array(
    [
        [665187.522, 5648349.895, -241.5],
        [-0.25, 1e-05, 3.0],
        [12.75, -7.125, 0.5],
        [4.5, 2.25, 9.75],
    ]
)


def rows(pattern="{x} {y} {z}", decimal=".", end="\n"):
    cells = [
        {k: str(v).replace(".", decimal) for k, v in zip("xyz", p, strict=True)} for p in POINTS
    ]
    return "".join(pattern.format(n=n, **each) + end for n, each in enumerate(cells))


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "a.txt").write_bytes(text.encode(encoding))
    return data.read_cloud(tmp_path / "a.txt")


@pytest.mark.parametrize(
    "text",
    [
        rows(),
        rows().rstrip(),
        rows(end="\r"),
        rows("  {x}   {y} \t {z} "),
        rows("{x}, {y}, {z}"),
        rows("{x},{y},{z},"),
        rows("{x}|{y}|{z}"),
        rows('"{x}","{y}","{z}"', ","),
        rows("{x} {y} {z} 255 0 17"),
        rows("P{n},{x},{y},{z},kerb stone"),
        rows("{x} {y} {z} # a remark, with 3 4 5"),
        rows(end="\n\n"),
        rows("{x};{y};{z}\n;;", ","),
        "4\n" + rows(),
        "2\n" + rows().replace("12.75", "2\n12.75"),
        "Scan 3 of 5, 2024\n\n" + rows(),
        "Site survey;;\n;;\nX;Y;Z\nm;m;m\n" + rows("{x};{y};{z}", ","),
        "sep=;\nx;y;z\n" + rows("{x};{y};{z}", ","),
        "//Z Y X\n4\n" + rows("{z} {y} {x}"),
        "# id z x y\n" + rows("{n} {z} {x} {y}"),
        "nx,ny,nz,x,y,z\n" + rows("0,0,1,{x},{y},{z}"),
        "Y (m) X (m) Z (m)\n" + rows("{y} {x} {z}"),
        '"Normals:0","Points:0","Points:1","Points:2"\n' + rows("1,{x},{y},{z}"),
        "Point,Northing,Easting,Elevation\n" + rows("{n},{y},{x},{z}"),
        "time\tposZ\tposition_y\tPos X [mm]\n" + rows("12:00\t{z}\t{y}\t{x}"),
        ",x,y,z\n" + rows("{n},{x},{y},{z}"),
        "0,1,2\n" + rows("{x},{y},{z}"),
        "id,x,y,z\n" + rows("{n},{x},{y},{z}") + "Total,1.5,2.5,3.5\n",
        "a,b,c\n" + rows("{x},{y},{z}"),
        "x,y,z\n" + rows("{x},{y},{z}") + "Total,1.5,2.5\nEnd of file\n",
        rows("{x};{y};{z}", ",").replace("665187", "665.187").replace("5648349", "5.648.349"),
        rows("{x}\t{y}\t{z}").replace("665187", "665,187").replace("5648349", "5,648,349"),
        rows().replace(" -", " \u2212"),
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    assert_array_equal(read(tmp_path, text), POINTS)


@given(
    delimiter=st.sampled_from([",", ";", "\t", " ", "   ", "; "]),
    comma=st.booleans(),
    order=st.none() | st.permutations("xyzi"),
    upper=st.booleans(),
    top=st.sampled_from(["", "4\n", "# Größe\n", "My scan\n\n"]),
    end=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_any_mix_of_habits(tmp_path_factory, delimiter, comma, order, upper, top, end, encoding):
    pattern = delimiter.join("7" if name == "i" else f"{{{name}}}" for name in order or "xyzi")
    header = delimiter.join(order) + "\n" if order else ""
    body = rows(pattern, "," if comma and delimiter != "," else ".")
    text = (top + (header.upper() if upper else header) + body).replace("\n", end)
    assert_array_equal(read(tmp_path_factory.mktemp("table"), text, encoding), POINTS)


def test_invalid_returns_are_dropped_and_counted(tmp_path):
    with pytest.warns(DataWarning, match="Dropped 3 invalid"):
        points = read(
            tmp_path, "x,y,z\nnan,nan,nan\n1.5,,2.5\n" + rows("{x},{y},{z}") + "NA,NA,NA\n"
        )
    assert_array_equal(points, POINTS)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("x y z\n", "no rows"),
        ("1.5 2.5\n3.5 4.5\n", "two-dimensional"),
        ("x,y,intensity\n1.5,2.5,7\n", "no z column"),
        ("9\n" + rows(), "claims 9 points and has 4"),
        (rows() + "1.5 2.", "Line 5.*cut off"),
        (rows("{x},{y},{z}") + "1.5,2.5,", "Line 5.*cut off"),
        (rows() + "12", "Line 5.*cut off"),
        (rows() + "1.5 2.5\n" + rows(), "Line 5 has 2 fields"),
        ("1.5 2.5\n" + rows(), "Line 1 has 2 fields"),
        (rows() + "1.5 2.5x 3.5\n", "Line 5 has '2.5x'"),
        ("1.5 oops 3.5\n" + rows(), "Line 1 has 'oops'"),
        ("1,5,2,25,-3,5\n4,0,5,5,6,75\n", "decimal commas"),
        ("x,y,z\n1,5,2,25,-3,5\n", "decimal marks"),
        (rows("{n} {x} {y} {z}"), "number the rows"),
        ("1,5;2.5;3\n", "two decimal marks"),
        ("1,234;999;5\n", "decimals or thousands"),
        ("a,b,c,d\n" + rows("{x},{y},{z},1"), "None of its columns"),
        ("x,X (mm),y,z\n" + rows("{x},{x},{y},{z}"), "More than one"),
        ("\0\1\2" * 9, "not a text file"),
    ],
)
def test_what_is_ambiguous_or_broken_says_why(tmp_path, text, cause):
    with pytest.raises(InputError, match=rf"a\.txt: .*{cause}"):
        read(tmp_path, text)
