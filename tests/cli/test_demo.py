import re


def test_the_demo_finds_what_it_plants(cli, tmp_path):
    result = cli("demo")
    assert result.exit_code == 0
    assert "1 hot, 1 dead" in result.stderr
    raw, calibrated = (int(n.replace(",", "")) for n in re.findall(r"([\d,]+) events with", result.stdout))
    assert raw < 200
    assert 1850 < calibrated < 2150  # Poisson, with a mean of 2,000
    assert not list(tmp_path.iterdir())
