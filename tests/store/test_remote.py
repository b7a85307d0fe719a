"""A real S3 server on loopback."""

import logging
import uuid

import boto3
import pytest
from moto.server import ThreadedMotoServer

import evio2arrow
from evio2arrow.pipeline.job import Job
from evio2arrow.store.remote import Remote
from evio2arrow.store.s3 import S3Files
from tests.build import rows_of
from tests.datasets import (
    NAME,
    CountingThreads,
    finish,
    globbed_hits,
    signal_after_parts,
    snapshot,
    start,
    stripe,
    tables_of,
    write_stripe,
)
from tests.datasets import small_parts as small_parts

pytestmark = [pytest.mark.usefixtures("small_parts"), pytest.mark.filterwarnings("ignore::UserWarning")]

SECRET = "dummy-secret"


@pytest.fixture(scope="module")
def s3():
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "*")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_ACCESS_KEY_ID", "dummy")
        patch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
        patch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        for name in ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"):
            patch.setenv(name, "http://{}:{}".format(*server.get_host_and_port()))
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
            patch.setenv(name, "/dev/null")
        for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN"):
            patch.delenv(name, raising=False)
        S3Files.clear_instance_cache()
        yield boto3.session.Session().client("s3")
    S3Files.clear_instance_cache()
    server.stop()


class Bucket:
    def __init__(self, s3):
        self._s3, self._name = s3, uuid.uuid4().hex
        self.url = f"s3://{self._name}"
        s3.create_bucket(Bucket=self._name)

    def put(self, key, data):
        self._s3.put_object(Bucket=self._name, Key=key, Body=data)
        return f"{self.url}/{key}"

    def download(self, folder):
        for listed in self._s3.list_objects_v2(Bucket=self._name)["Contents"]:
            (folder / listed["Key"]).parent.mkdir(parents=True, exist_ok=True)
            (folder / listed["Key"]).write_bytes(
                self._s3.get_object(Bucket=self._name, Key=listed["Key"])["Body"].read()
            )
        return folder


@pytest.fixture
def bucket(s3):
    return Bucket(s3)


@pytest.mark.parametrize("text", ["plain", "it's [a]=b?#% 数据"])
def test_from_s3_to_s3_gives_the_tables_of_a_folder(tmp_path, bucket, text):
    file, hits = write_stripe(tmp_path, 24, name=f"{text}_7.evio")
    bucket.put(f"raw {text}/{file.name}", file.read_bytes())
    data = evio2arrow.convert(f"{bucket.url}/raw {text}/", f"{bucket.url}/{text}")
    assert rows_of(data.hits) == rows_of(data.sql("FROM hits")) == hits
    assert data.frames.select("run", "file").unique().collect().rows() == [(7, file.name)]
    evio2arrow.convert(file, tmp_path / "local")
    copy = bucket.download(tmp_path / "copy") / text
    assert tables_of(copy) == tables_of(tmp_path / "local")
    assert not any(SECRET.encode() in content for content in snapshot(copy).values())


def test_commands_read_s3_with_no_duckdb_extension(tmp_path, cli, bucket):
    data = evio2arrow.convert(write_stripe(tmp_path, 9)[0], f"{bucket.url}/out")
    assert [cli(command, f"{bucket.url}/out").exit_code for command in ("stats", "check")] == [0, 0]
    connection = data.connect()
    assert connection.sql("SELECT count(*) FROM frames").fetchall() == [(9,)]
    assert ("httpfs",) not in connection.sql("SELECT extension_name FROM duckdb_extensions() WHERE loaded").fetchall()


def test_a_killed_conversion_to_s3_is_unseen_and_then_completed(tmp_path, bucket):
    (file, hits), root = write_stripe(tmp_path), f"{bucket.url}/out"
    assert finish(start("convert", file, "-o", root, before=signal_after_parts(3)))[0] == -9
    with pytest.warns(UserWarning, match=f"unfinished inputs: {NAME}"):
        assert rows_of(evio2arrow.open(root).hits) == []
    with CountingThreads() as threads:
        evio2arrow.convert(file, root, executor=threads)
    assert not {0, 1, 2} & set(threads.parts)
    assert globbed_hits(bucket.download(tmp_path) / "out") == hits
    assert not (tmp_path / "out/_work").exists()


def test_growth_and_overwrite_on_s3_leave_only_the_new_files_and_a_users_own(tmp_path, bucket):
    root = f"{bucket.url}/out"
    bucket_key = f"out/hits/run=7/file={NAME}/notes.txt"
    for step, (n_frames, seed, options) in enumerate(
        [(15, 0, {"dcrb": True}), (24, 0, {}), (9, 1, {"overwrite": True, "dcrb": False})]
    ):
        data, hits = stripe(n_frames, seed)
        evio2arrow.convert(bucket.put(NAME, data), root, **options)
        copy = bucket.download(tmp_path / str(step))
        assert globbed_hits(copy / "out") == hits
        assert ((copy / bucket_key).exists(), (copy / "out/dcrb_hits").exists()) == (step > 0, step < 2)
        bucket.put(bucket_key, b"mine")


def test_what_an_abandoned_overwrite_left_on_s3_is_never_read_and_is_swept(tmp_path, bucket, monkeypatch):
    (file, hits), (other, _) = write_stripe(tmp_path, 9), write_stripe(tmp_path / "other", 9, seed=1)
    data = evio2arrow.convert(file, f"{bucket.url}/out")
    with monkeypatch.context() as patch:
        patch.setattr(Job, "commit", lambda _: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            evio2arrow.convert(other, f"{bucket.url}/out", overwrite=True)
    assert rows_of(data.hits) == hits == globbed_hits(bucket.download(tmp_path / "before") / "out")
    evio2arrow.convert(file, f"{bucket.url}/out")
    assert globbed_hits(bucket.download(tmp_path / "after") / "out") == hits


def test_of_two_conversions_of_one_input_to_s3_the_later_wins(tmp_path, bucket, monkeypatch):
    (early, _), (late, hits) = write_stripe(tmp_path, 9), write_stripe(tmp_path / "late", 15, seed=1)

    def overtaken(job):
        monkeypatch.undo()
        evio2arrow.convert(late, f"{bucket.url}/out")
        return job.commit()

    monkeypatch.setattr(Job, "commit", overtaken)
    with pytest.raises(evio2arrow.Evio2ArrowError, match="took over"):
        evio2arrow.convert(early, f"{bucket.url}/out")
    assert evio2arrow.open(f"{bucket.url}/out").check().ok
    assert globbed_hits(bucket.download(tmp_path / "copy") / "out") == hits


def test_bad_s3_urls_are_named_without_their_secrets(tmp_path, cli, bucket):
    file, _ = write_stripe(tmp_path, 3)
    for words, expected in [
        (["convert", f"{bucket.url}/absent.evio"], "absent.evio does not exist"),
        (["convert", file, "-o", f"{bucket.url}-absent/out"], "bucket does not exist"),
        (["convert", file, "-o", f"s3://key:{SECRET}/x@bucket/out"], "come from the environment"),
        (["convert", f"ftp://key:{SECRET}@127.0.0.1/x"], "ftp:// cannot be used"),
        (["convert", f"roots://key:{SECRET}@127.0.0.1//x"], "cannot insist on TLS"),
    ]:
        result = cli(*words)
        assert (result.exit_code, expected in result.stderr, SECRET in result.output) == (2, True, False), result.output


def test_a_conditional_write_fails_once_another_has_written(bucket):
    place = Remote(f"{bucket.url}/manifest")
    assert [place.write_if(data, None) for data in (b"first", b"second")] == [True, False]
    stamp = place.entry().stamp
    assert [place.write_if(data, stamp) for data in (b"third", b"fourth")] == [True, False]
    (copy := place.parent / "copy").copy_from(place)
    assert copy.read() == b"third"
