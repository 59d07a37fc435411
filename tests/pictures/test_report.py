from dataclasses import replace

import numpy as np

from simnet.pictures import write_report
from simnet.result import Result


def test_the_report_needs_nothing_else_and_shows_names_as_text(walk, tmp_path, tab):
    names = ["<b>x</b>", "$\\bad{$", "Küche\x01厨房", '"><script>']
    series = {"time": np.arange(5.0), "value": np.arange(5.0), "std": np.full(5, np.nan)}
    result = replace(walk(names), arrays={"<i>air</i>": Result(series, {})})
    result.summary["network"] = {"messages": 4321}
    write_report(result, tmp_path / "report.html", tolerance=5)

    fetched = []
    tab.on("request", lambda request: fetched.append(request.url))
    tab.goto((tmp_path / "report.html").as_uri())
    assert [url for url in fetched if not url.startswith("data:")] == [tab.url]
    widths = tab.locator("img").evaluate_all("images => images.map(image => image.naturalWidth)")
    assert len(widths) >= 6
    assert all(widths)
    text = tab.inner_text("body")
    for expected in [*names, "<b>x</b>: noisy", "its noise grew", "<i>air</i>", "1,234", "4,321"]:
        assert expected in text
    assert "within 5 m on 100% of the floor" in text
    assert tab.locator("b, script").count() == 0


def test_a_large_site_makes_a_small_report(walk, tmp_path):
    positions = np.random.default_rng(0).uniform(0, 100, (600, 2))
    result = walk([f"S{number}" for number in range(600)], positions, rows=200_000)
    write_report(result, tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size < 2e6
    assert "S599" in (tmp_path / "report.html").read_text()


def test_a_run_without_estimates_still_has_its_counts(walk, tmp_path):
    result = walk()
    result.table = {key: column[:0] for key, column in result.table.items()}
    write_report(result, tmp_path / "report.html")
    assert "no reading was usable" in (tmp_path / "report.html").read_text()
    assert "1,234" in (tmp_path / "report.html").read_text()
