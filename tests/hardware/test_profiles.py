import pytest
from helpers import ROOT

from neurograph import InputError
from neurograph.hardware.profiles import (
    Devices,
    citations,
    from_citations,
    load_profile,
    load_profiles,
)


def test_the_shipped_profiles_cite_every_constant():
    profiles = load_profiles()
    chips = {"rolls", "loihi1", "loihi2", "truenorth", "spinnaker", "odin"}
    assert set(profiles) == chips | {"titan_rtx", "a100", "h100", "h200", "jetson_orin_nano"}
    assert all(len(citations(profile)) >= 2 for profile in profiles.values())
    assert "proxy" in profiles["loihi2"].title
    assert profiles["titan_rtx"].joules_per_mac * 10031 == pytest.approx(0.344e-6, rel=0.01)


def test_a_report_holds_the_profiles_that_priced_it(trained):
    stored = {name: from_citations(each) for name, each in trained.report["energy"].items()}
    assert stored == load_profiles()


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("odin", "synaptic_op =", "synaptic_opp =", "synaptic_opp: unknown field"),
        ("odin", "value = 8.43", "value = -8.43", "synaptic_op.value"),
        ("odin", '"pJ"', '"ns"', "synaptic_op.unit"),
        ("odin", '"chip"', '"asic"', "kind"),
        ("a100", "value = 66", "value = 6", "base_power: .* within the range"),
        ("a100", "value = 400", "value = 40", "base_power cannot be above power"),
        ("a100", "value = 1372", "value = 0", "bandwidth must be above zero"),
    ],
)
def test_a_faulty_profile_names_the_field(tmp_path, name, old, new, message):
    path = tmp_path / "mine.toml"
    path.write_text((ROOT / f"hw_models/{name}.toml").read_text().replace(old, new, 1))
    with pytest.raises(InputError, match=message):
        load_profile(path)


@pytest.mark.parametrize(("chip", "message"), [("a100", "is a GPU"), ("loihi9", "loihi1, loihi2")])
def test_the_verdict_needs_a_chip(chip, message):
    with pytest.raises(InputError, match=message):
        Devices.load(chip=chip)
