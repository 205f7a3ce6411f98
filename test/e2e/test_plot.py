"""`annb-host plot`."""

import re
from xml.etree import ElementTree

import pytest
from made_results import MARKUP, Results

SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture
def made(host):
    results = Results(host.results)
    results.curve("alpha")
    return results


def draw(host, *arguments):
    host.run("plot", "-o", "plot.svg", *arguments)
    return ElementTree.parse(host.folder / "plot.svg").getroot()


def texts(picture):
    return ["".join(text.itertext()).strip() for text in picture.iter(f"{SVG}text")]


def markers(picture):
    """Their positions, that of the key included."""
    places = [use.get("transform", "") for use in picture.iter(f"{SVG}use")]
    places = [place for place in places if place.startswith("translate")]
    return [tuple(map(float, re.findall(r"[\d.]+", place)[:2])) for place in places]


@pytest.mark.parametrize(("ending", "start"), [("png", b"\x89PNG"), ("pdf", b"%PDF")])
def test_formats(host, made, ending, start):
    host.run("plot", "--output", f"a 'plot'.{ending}")
    assert (host.folder / f"a 'plot'.{ending}").read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("scale", "place"),
    [
        ("linear", lambda x: x),
        ("a2", lambda x: -((1 - x) ** 0.5)),
        ("a4", lambda x: -((1 - x) ** 0.25)),
    ],
)
def test_points_lie_where_the_scales_put_them(host, made, scale, place):
    xs, ys = zip(*sorted(markers(draw(host, "-X", scale, "-Y", "log"))[:5]), strict=True)
    places = [place(recall) for recall in [0.84, 0.88, 0.92, 0.96, 1]]
    for step in range(5):
        share = (places[step] - places[0]) / (places[4] - places[0])
        assert xs[step] == pytest.approx(xs[0] + share * (xs[4] - xs[0]), abs=0.2)
        assert ys[step] == pytest.approx(ys[0] + step / 4 * (ys[4] - ys[0]), abs=0.2)


def test_only_the_frontier_is_drawn_unless_asked(host, made):
    made.point("alpha", 0.9, 10)
    made.point("alpha", 1, 1e6, index_used=False)
    made.point("alpha", 1, 1e6, manifest="lost")
    assert len(markers(draw(host, "-X", "logit", "-Y", "symlog"))) == 5 + 1
    assert len(markers(draw(host, "--raw"))) == 6 + 1
    # Less build time is better, and all took as long: the highest recall beats the rest.
    assert len(markers(draw(host, "-y", "build"))) == 1 + 1


def test_one_comparison_is_drawn(host, made):
    made.curve("batched", batch=True)
    made.curve("five", k=5)
    made.curve("other", dataset="other-set")
    made.curve("remote", machine="b" * 32)
    names = {"alpha", "batched", "five", "other", "remote"}
    for arguments, name in [
        ([], "remote"),
        (["--batch"], "batched"),
        (["--count", 5], "five"),
        (["--dataset", "data/other-set.hdf5"], "other"),
        (["--dataset", "made", "-k", 10, "--comparison", 2], "alpha"),
    ]:
        assert names.intersection(texts(draw(host, *arguments))) == {name}
    assert "other-set" in host.refusal("plot", "--dataset", "unknown")


def test_pictures_of_different_folders_can_agree_on_colours(host, made):
    def colours(*arguments):
        groups = draw(host, *arguments).iter(f"{SVG}g")
        curves = [group for group in groups if group.get("id", "").startswith("gnuplot_plot")]
        return {texts(curve)[0]: curve.find(f".//{SVG}use").get("color") for curve in curves}

    made.curve("gamma")
    fuller = Results(host.folder / "fuller")
    for name in ["alpha", "beta", "gamma"]:
        fuller.curve(name)
    assert colours("--colours", "alpha,beta").items() < colours("--results", "fuller").items()
    assert len(set(colours("--results", "fuller", "--colours", "gamma").values())) == 3


def test_imported_results_are_marked(host, made):
    made.foreign("old", [[0]], [[0]], cached=0.9, dataset="history")
    shown = texts(draw(host, "--dataset", "history"))
    assert "old (imported)" in shown
    assert any("ann-benchmarks' rule" in text for text in shown)
    made.foreign("older", [[0] * 10] * 200, [[0] * 10] * 200, cached=0.9)
    made.point("alpha", 0.5, 1e5, recall_annb=0.6)
    assert {"alpha", "older (imported)"} <= set(texts(draw(host, "-x", "recall-annb")))


def test_names_stay_text(host, made):
    made.curve(MARKUP, dataset=MARKUP)
    assert texts(draw(host)).count(MARKUP.replace("\n", " ")) == 2
    host.run("plot", "-o", "plot.png")
    assert not (host.folder / "ran").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-x", "knn"], "k-nn"),
        (["-X", "a0"], "linear, log"),
        (["-o", "plot.gif"], ".svg, .png or .pdf"),
        (["-y", "distcomps"], "nothing to plot"),
    ],
)
def test_bad_requests_leave_no_file(host, made, arguments, message):
    assert message in host.refusal("plot", *arguments)
    assert not list(host.folder.glob("*plot*"))


def test_other_workloads_are_left_to_the_report(host):
    Results(host.results).point("alpha", 0.96, 1000, workload="filtered")
    assert "annb-host report" in host.refusal("plot")


def test_without_gnuplot_it_names_the_package(host, made):
    assert "gnuplot-nox" in host.refusal("plot", env={"PATH": str(host.scratch)})
    assert not list(host.folder.glob("*plot*"))
