"""No command replaces or deletes a user's file, and no damaged run is used."""

import json
import os
import resource
import shutil
import zipfile

import numpy as np
import pytest
from helpers import QUICK, QUICK_FLAGS, ROOT, cli, cli_json, network_bytes

import neurograph
from neurograph import InputError
from neurograph.training import checkpoint, trainer

GRAPH, OLD = ROOT / "tests/stored/graph", ROOT / "tests/stored/format2-members"
TUTORIAL = [ROOT / "docs/tutorial/members.csv", "--edges", ROOT / "docs/tutorial/friendships.csv"]
# Each command, the file that it names, and the others that it writes.
COMMANDS = {
    "report": (["report", "run", "--to"], "out.html", ["out.json", "out.csv"]),
    "netx": (["export", "run", "--to"], "out.net", []),
    "nir": (["export", "run", "--format=nir", "--to"], "out.nir", []),
    "spikes": (["simulate", "run", "--backend=emulator", "--save-spikes"], "out.npz", []),
    "predict": (["predict", "run", *TUTORIAL, "--to"], "out.csv", []),
}
LAVA = "export", "run", "--format=lava", "--limit=3", "--to=out"
MINE = b"id,class,status,comment\r\n1,a,ok,checked by me\r\n"


@pytest.fixture
def here(tmp_path, monkeypatch):
    shutil.copytree(OLD, tmp_path / "run")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def everything(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def assert_refused(folder, name, *arguments):
    before, result = everything(folder), cli(*arguments)
    assert result.exit_code == 2 and name in result.stderr, result.output
    assert everything(folder) == before


@pytest.mark.parametrize(("command", "named", "others"), COMMANDS.values(), ids=COMMANDS)
def test_only_the_named_file_is_given_up_and_only_on_request(here, command, named, others):
    (here / named).write_bytes(MINE)
    assert_refused(here, named, *command, named)
    for other in others:
        (here / other).write_bytes(MINE)
        assert_refused(here, other, *command, named, "--overwrite")
        (here / other).unlink()
    assert_refused(here, "run/report", *command, "run/report.json", "--overwrite")
    cli_json(*command, named, "--overwrite")
    assert (here / named).read_bytes() != MINE
    cli_json(*command, named)  # its own earlier output needs no flag


def test_a_users_file_of_the_same_format_is_no_output(here):
    np.savez("out.npz", nodes=[1], labels=[1], input=[1], output=[1])
    assert_refused(here, "out.npz", *COMMANDS["spikes"][0], "out.npz")
    (here / "run/report.html").write_text("<title>neurograph report: my notes</title>")
    assert_refused(here, "report.html", "report", "run", "--overwrite")
    (here / "folder").mkdir()
    assert_refused(here, "is a folder", "export", "run", "--to=folder", "--overwrite")


def test_a_link_stays_a_link(here):
    (here / "link.net").symlink_to("target.net")
    cli_json("export", "run", "--to=link.net")
    assert (here / "link.net").is_symlink() and (here / "target.net").stat().st_size


def test_the_lava_folder_keeps_what_a_user_put_or_changed_there(here):
    cli_json(*LAVA)
    (here / "out/notes.txt").write_bytes(MINE)
    cli_json(*LAVA)
    assert (here / "out/notes.txt").read_bytes() == MINE
    assert zipfile.is_zipfile("out/arrays.npz")
    for name in "run.py", "arrays.npz", "blueprint.json":
        ours = (path := here / "out" / name).read_bytes()
        path.write_bytes(ours + b"# my change\n" if name == "run.py" else MINE)
        assert_refused(here, name, *LAVA, "--overwrite")
        path.write_bytes(ours)


@pytest.mark.parametrize(
    ("command", "name"),
    [
        *(("sweep", name) for name in ("summary.csv", "summary.json", "frontier.png")),
        *(("active", name) for name in ("curves.json", "curves.png")),
        *(("train", name) for name in ("report.json", "network.safetensors")),
        ("train", "checkpoint.safetensors"),
    ],
)
def test_a_users_file_in_the_way_is_found_before_any_training(tmp_path, command, name):
    (tmp_path / name).write_bytes(MINE)
    flags = ["--overwrite"] * (command == "train")
    assert_refused(tmp_path, name, command, GRAPH, "--out", tmp_path, *flags)


def test_a_folder_is_a_run_only_if_it_says_so(trained, tmp_path):
    mine = [tmp_path / name for name in ("report.csv", "report.html", ".lock")]
    for path in mine:
        path.write_bytes(MINE)
    trained.save(tmp_path)
    (tmp_path / "report.json").write_text("{}")  # damaged, but still the run's
    trained.save(tmp_path, overwrite=True)
    assert [path.read_bytes() for path in mine] == [MINE] * 3


def test_the_pages_of_a_replaced_run_go_with_it(trained, here):
    cli_json("report", "run")
    trained.save("run", overwrite=True)
    assert len(list((here / "run").iterdir())) == 3


@pytest.mark.parametrize("command", [*COMMANDS, "lava"])
def test_a_failed_write_leaves_nothing_behind(here, command):
    words, named, _ = COMMANDS.get(command, ((*LAVA[:-1], "--to"), "out", []))
    before, limits = everything(here), resource.getrlimit(resource.RLIMIT_FSIZE)
    cli_json(*words, f"warm/{named}")  # so that no cache is written under the limit
    shutil.rmtree("warm")
    resource.setrlimit(resource.RLIMIT_FSIZE, (1024, limits[1]))
    try:
        result = cli(*words, f"new/{named}")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert result.exit_code == 2 and "Cannot write new/out" in result.stderr
    assert "File too large" in result.stderr and everything(here) == before


def test_an_interrupted_overwrite_keeps_the_old_run_and_resumes(graph, folder, monkeypatch):
    epoch, epochs = trainer.Trainer.epoch, []

    def interrupted(self, number):
        epochs.append(number)
        if len(epochs) == 11:
            raise KeyboardInterrupt
        return epoch(self, number)

    options = {"changes": QUICK, "seed": 1, "out": folder, "overwrite": True}
    monkeypatch.setattr(checkpoint, "INTERVAL_SECONDS", 0)
    monkeypatch.setattr(os, "fsync", lambda _: None)
    monkeypatch.setattr(trainer.Trainer, "epoch", interrupted)
    with pytest.raises(KeyboardInterrupt):
        neurograph.train(graph, **options)
    assert neurograph.open_run(folder).report["seed"] == 0
    resumed = neurograph.train(graph, **options)
    assert epochs == [*range(11), *range(10, 25)]
    assert network_bytes(resumed) == network_bytes(neurograph.train(graph, changes=QUICK, seed=1))


@pytest.mark.parametrize("name", ["network.safetensors", "test.safetensors"])
def test_one_changed_bit_is_found_wherever_it_is(folder, name):
    whole = (folder / name).read_bytes()
    start = 8 + int.from_bytes(whole[:8], "little")
    in_header = whole.index(b"ant" if name.startswith("network") else b"encoder")
    for place in in_header, *np.linspace(start, len(whole) - 1, 9).astype(int):
        (folder / name).write_bytes(whole[:place] + bytes([whole[place] ^ 2]) + whole[place + 1 :])
        with pytest.raises(InputError, match=f"{name} is damaged"):
            neurograph.open_run(folder)


def test_an_older_run_is_checked_against_its_own_spikes(here):
    whole = (path := here / "run/network.safetensors").read_bytes()
    start = 8 + int.from_bytes(whole[:8], "little")
    first, last = json.loads(whole[8:start])["layers/0.0/weights"]["data_offsets"]
    middle = start + (first + last) // 4 * 2
    path.write_bytes(whole[:middle] + bytes(start + last - middle) + whole[start + last :])
    for command, named, _ in COMMANDS.values():
        assert_refused(here, "network.safetensors is damaged", *command, named)


def test_an_emptied_report_is_named(here):
    (here / "run/report.json").write_text("{}")
    assert_refused(here, "report.json is unreadable", "simulate", "run", "--backend=emulator")


def test_escape_sequences_do_not_reach_the_terminal(tmp_path):
    red = "\x1b[31m\x9b2J\x07"
    rows = (f"{red}{n},{n % 5},x{n}{red},{f'{red}{n % 2}' * (n > 1)}\n" for n in range(40))
    (data := tmp_path / f"{red}.csv").write_text(f"id,{red}a,{red}b,label\n" + "".join(rows))
    run = tmp_path / red
    results = (
        cli("active", data, "--suggest=2", "--acquire=random"),
        cli("train", data, "--out", run, *QUICK_FLAGS),
        cli("report", run),
        cli("predict", run, data, "--to", run / "out.csv"),
        cli("train", data, "--label=nothing"),
    )
    assert [each.exit_code for each in results] == [0, 0, 0, 0, 2]
    for each in results:
        assert "\\x1b[31m" in each.output and not set(each.output) & set("\x1b\x9b\x07")
