"""Shrinks of Python scripts, for the tests of the back ends that are driven from Python."""

import reducer


def shrink(tmp_path, text, python, **options):
    """The report and the result's text."""
    (tmp_path / "input.py").write_text(text)
    report = reducer.shrink(tmp_path / "input.py", python=python, output=tmp_path / "bundle", jobs=1, **options)
    assert report.status == "minimal"
    assert not [note for note in report.notes if "fault of reducer" in note or "cold run" in note]
    return report, (report.bundle / report.repro).read_text()


def passing(report):
    return [each.change for each in reducer.explain(report.bundle, jobs=1) if each.verdict == "passes"]


def install(folder, monkeypatch, name, text):
    """Put a package of one module on the path, as pip would."""
    record = folder / f"site-packages/{name}-1.0.dist-info"
    record.mkdir(parents=True)
    (record / "METADATA").write_text(f"Name: {name}\nVersion: 1.0\n")
    (record / "RECORD").write_text(f"{name}.py,,\n")
    (record.parent / f"{name}.py").write_text(text)
    monkeypatch.setenv("PYTHONPATH", str(record.parent))
