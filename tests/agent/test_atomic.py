import os
import stat

import pytest

from asz_agent.atomic import atomic_write


def write(path, data, **options):
    with atomic_write(path, **options) as file:
        file.write(data)


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_the_file_is_private_from_its_first_byte(tmp_path):
    (path := tmp_path / "out").write_bytes(b"old")
    path.chmod(0o644)
    with atomic_write(path) as file:
        assert stat.S_IMODE(os.fstat(file.fileno()).st_mode) == 0o600
        file.write(b"new")
    assert (path.read_bytes(), mode_of(path)) == (b"new", 0o600)
    write(path, b"unit", mode=0o644)
    assert mode_of(path) == 0o644


@pytest.mark.parametrize("failure", [OSError, KeyboardInterrupt])
def test_a_failure_leaves_the_previous_file_and_nothing_else(tmp_path, failure):
    def fail(path):
        with atomic_write(path) as file:
            file.write(b"half")
            raise failure

    (tmp_path / "old").write_bytes(b"whole")
    for name in ("old", "new"):
        with pytest.raises(failure):
            fail(tmp_path / name)
    assert {it.name: it.read_bytes() for it in tmp_path.iterdir()} == {"old": b"whole"}


def test_a_symbolic_link_stays_and_its_target_is_written(tmp_path):
    (link := tmp_path / "latest").symlink_to("dated")
    for data in (b"first", b"second"):
        write(link, data)
        assert link.is_symlink()
        assert (tmp_path / "dated").read_bytes() == data


def test_a_pipe_is_written_directly(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write(pipe, b"through")
        assert reader.read() == b"through"
    assert pipe.is_fifo()


def test_a_redirected_descriptor_keeps_what_is_written_around_it(tmp_path):
    with (tmp_path / "log").open("wb", buffering=0) as redirected:
        (stdout := tmp_path / "stdout").symlink_to(f"/dev/fd/{redirected.fileno()}")
        redirected.write(b"before ")
        write(stdout, b"export")
        redirected.write(b" after")
    assert (tmp_path / "log").read_bytes() == b"before export after"


def test_without_overwrite_a_name_that_is_taken_meanwhile_is_left_alone(tmp_path):
    path = tmp_path / "out"
    with pytest.raises(FileExistsError), atomic_write(path, overwrite=False):
        path.write_bytes(b"theirs")
    with pytest.raises(FileExistsError):
        write(path, b"ours", overwrite=False)
    assert {it.name: it.read_bytes() for it in tmp_path.iterdir()} == {"out": b"theirs"}


def test_an_error_names_the_output_and_not_the_temporary_file(tmp_path):
    with pytest.raises(FileNotFoundError) as raised:
        write(tmp_path / "missing" / "out", b"")
    assert raised.value.filename == str(tmp_path / "missing" / "out")
