import textwrap

import pytest

from mlperf_track.measure.runners.script_statements import read_script
from mlperf_track.model.errors import TrackError


@pytest.fixture
def cases(tmp_path):
    def read(text, encode=str.encode):
        (tmp_path / "s.py").write_bytes(encode(textwrap.dedent(text)))
        return [each for each in read_script(tmp_path / "s.py").statements if each.is_case]

    return read


@pytest.mark.parametrize(
    ("text", "titles"),
    [
        ('"doc"\nfrom __future__ import annotations\nN = 3\ndef f(): g()\nf()\nf()', ["f()", "f() #2"]),
        ("if __name__ == '__main__':\n    a()\n    for x in y:\n        b()\n", ["a()", "for x in y: b()"]),
        ("import m\nsetup()\n%time x = f(1,\n  2)\nprint(x)", ["import m", "x = f(1, 2)"]),
        ("a()\nx = %time f()\n%timeit -n 10 -r3 -q g()\n1.2 ms ± 3 µs per loop (mean)", ["x = f()", "g()"]),
        ("%load_ext x\na()\n# %%\n%%time\nb()\nc()\n# %%\nd()", ["b() c()"]),
        ("a()\nfor n in sizes:\n    %timeit f(n)\n", ["for n in sizes: f(n)"]),
        (
            "In [1]: for x in y:\n   ...:     f()\n   ...:\nsome text\n\nIn [2]: g()\nOut[2]: it's\n 3",
            ["for x in y: f()", "g()"],
        ),
        ("In [1]: %%timeit s()\n   ...: f()\n\nIn [2]: g()", ["f()"]),
        (">>> f(1,\n...   2)\n[1,\n>>> g()", ["f(1, 2)", "g()"]),
        ('f("""\n%time\n>>> x\n""")\nx = (a\n%time)', ['f(""" %time >>> x """)', "x = (a %time)"]),
    ],
)
def test_which_statements_are_cases(cases, text, titles):
    assert [each.title for each in cases(text)] == titles


def test_the_flags_of_timeit_limit_its_calls(cases):
    marks = [each.mark for each in cases("%timeit f()\n%timeit -n2 -r 3 g()\n%timeit -n1 -r1 h()\n%time i()")]
    assert [(mark.repeats, mark.most_calls) for mark in marks] == [(True, None), (True, 6), (False, 1), (False, None)]


def test_a_version_covers_the_statements_above_and_nothing_else(cases):
    version = cases("N = 1\nf()\ng()")[0].version
    assert cases("# why\nN = 1\n\nf()  # so\nh()")[0].version == version
    assert cases("N = 2\nf()\ng()")[0].version != version


def test_a_bom_and_crlf_change_nothing(cases):
    text = "import m\n%time f('é',\n  2)\n"
    assert cases(text, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")) == cases(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [("f()\n%prun g()", "line 2: %prun needs IPython"), ("f()\nx = = 1", "line 2"), ("N = 1", "no statement to time")],
)
def test_bad_scripts_name_the_cause(cases, text, message):
    with pytest.raises(TrackError, match=message):
        cases(text)
