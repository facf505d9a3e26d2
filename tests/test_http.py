"""`serve --listen`: many clients, kills, safe defaults, and clients that misbehave."""

import base64
import contextlib
import http.client
import itertools
import json
import os
import random
import re
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import COMMAND, refusal
from tasks import NAMES, tasks
from test_serve import flags_of, requests_of, serve

import regretta

POST = b"POST /v1/requests HTTP/1.1\r\nHost: localhost\r\n"


class Client(http.client.HTTPConnection):
    def __init__(self, port):
        super().__init__("127.0.0.1", port, timeout=60)

    def call(self, method, path, body=None, **headers):
        self.request(method, path, body, headers)
        self.last = self.getresponse()
        return self.last.status, self.last.read().decode()

    def post(self, requests):
        return json.loads(self.call("POST", "/v1/requests", json.dumps(requests))[1])

    def report(self):
        return json.loads(self.call("GET", "/v1/report")[1])

    def metrics(self):
        """Each series and its value. Every line must be well formed, and no series may stand twice."""
        lines = [line for line in self.call("GET", "/metrics")[1].split("\n")[:-1] if line[:2] != "# "]
        label = r'[a-z]+="(?:[^"\\]|\\[\\"n])*"'
        pairs = [re.fullmatch(rf"regretta_(\w+(?:{{{label}(?:,{label})*}})?) (\S+)", line) for line in lines]
        found = {pair[1]: float(pair[2]) for pair in pairs}
        assert len(found) == len(lines)
        return found


@contextlib.contextmanager
def service(*arguments, prefix=()):
    """A client, with the service as its `process`."""
    command = [*prefix, *COMMAND, "serve", *map(str, arguments), "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as process:
        try:
            port = re.fullmatch(r"listening on http://127\.0\.0\.1:(\d+)\n", process.stdout.readline())[1]
            with contextlib.closing(Client(int(port))) as client:
                client.process = process
                yield client
        finally:
            process.kill()


@pytest.fixture(autouse=True)
def with_no_token(monkeypatch):
    monkeypatch.delenv("REGRETTA_TOKEN", raising=False)


def pair(id):
    return [{"id": id, "ask": {"x": id % 7}}, {"id": id, "tell": id % 5}]


def connect(client, data=b""):
    connection = socket.create_connection(("127.0.0.1", client.port), timeout=60)
    connection.sendall(data)
    return connection


def raw(client, data):
    """All that comes back to a client that sends this and no more."""
    with connect(client, data) as connection:
        connection.shutdown(socket.SHUT_WR)
        return b"".join(iter(lambda: connection.recv(1 << 16), b""))


@pytest.mark.parametrize("name", NAMES)
def test_http_answers_as_the_pipe_does_also_after_a_kill(name):
    task = tasks(40)[name]
    requests, flags = list(requests_of(task)), flags_of(name, task)
    *expected, report = serve([*requests, {"report": True}], *flags)
    with service(*flags, "--state", "s") as client:
        assert client.metrics()["rounds_total"] == 0 and client.call("GET", "/")[0] == 200
        answers = [client.post(requests[0])]
        assert client.metrics()["waiting_decisions"] == 1
        answers += json.loads(client.call("POST", "/v1/requests", json.dumps(requests[1:41], indent=1))[1])
    with service(*flags, "--state", "s") as client:
        assert answers + client.post(requests[41:]) == expected
        result, metrics = client.report(), client.metrics()
        assert (result["rounds"], result[task.measure]) == (report["rounds"], report[task.measure])
        assert (metrics["rounds_total"], metrics["waiting_decisions"]) == (report["rounds"], 0)
        assert metrics["attention_findings"] == len(result["attention"])
        for key in {"mean_loss", "mean_reward", "cost", "wealth"} & result.keys():
            assert metrics[key] == result[key]
        for limit in result.get("limits") or []:
            assert metrics[f'limit_used{{name="{limit["name"]}"}}'] == limit["used"]
        assert "<h2>" in client.call("GET", "/")[1]


def test_under_random_kills_no_answered_request_is_lost_or_counted_twice():
    chance, served, told = random.Random(0), {}, set()
    # Each client sends again what it got no answer to.
    sources = [itertools.count(client, 8) for client in range(8)]
    unanswered = [[] for _ in sources]

    def talk(port, number, stops):
        with (
            contextlib.closing(Client(port)) as client,
            contextlib.suppress(OSError, http.client.HTTPException),
        ):
            is_retry = True
            while unanswered[number] or not stops:
                if not unanswered[number]:
                    ids = itertools.islice(sources[number], 1 + number % 2 * 9)
                    unanswered[number], is_retry = [request for id in ids for request in pair(id)], False
                sent = unanswered[number][: 20 if number % 2 else 1]
                for request, answer in zip(sent, client.post(sent), strict=True):
                    assert "error" not in answer or (
                        is_retry and answer["code"] in ("duplicate_id", "ended_id")
                    )
                    if "tell" in request:
                        told.add(request["id"])
                    else:
                        served[request["id"]] = answer.get("pending", answer).get("prediction")
                del unanswered[number][: len(sent)]

    for stops in [False] * 12 + [True]:
        with (
            service("learn", "--state", "s", "--checkpoint-every", 0) as client,
            ThreadPoolExecutor(8) as pool,
        ):
            assert not told or client.report()["rounds"] >= len(told)
            talks = [pool.submit(talk, client.port, number, stops) for number in range(8)]
            if not stops:
                time.sleep(chance.uniform(0.02, 0.25))
                client.process.kill()
            [talk.result() for talk in talks]
            report = client.report() if stops else None
    assert (report["rounds"], report["unscored"]) == (len(told), 0) and told == served.keys()
    assert "in the journal of" not in " ".join(report["attention"])
    # A batch that was cut off after a tell has lost only that prediction, whose loss is not negative.
    losses = [(value - id % 5) ** 2 for id, value in served.items() if value is not None]
    assert sum(losses) <= report["mean_loss"] * len(told) * (1 + 1e-9)


def test_checkpoints_go_on_beside_the_requests_and_a_signal_leaves_a_whole_state():
    requests = [request for id in range(600) for request in pair(id)]
    with service("learn", "--state", "s", "--checkpoint-every", 0, "--report", "r.html") as client:
        for start in range(0, len(requests), 20):
            client.post(requests[start : start + 20])
            assert regretta.Session("learn", "s").result().rounds == start // 2 + 10
        while Path("s").read_bytes().count(b"\n") > 1:
            time.sleep(0.02)
        client.process.terminate()
        assert client.process.wait(60) == 130
    assert sorted(os.listdir()) == ["r.html", "s"] and Path("s").read_bytes().count(b"\n") == 1
    after = [{"id": "next", "ask": {"x": 3}}]
    assert serve(after, "learn", "--state", "s") == serve(requests + after, "learn")[-1:]


def test_a_line_that_a_power_cut_has_torn_is_dropped_if_it_was_not_answered():
    with service("learn", "--state", "s") as client:
        client.post(pair(0) + pair(1))
    Path("s").write_bytes(Path("s").read_bytes() + b'\0\0\0"tell":3},{"id":2,"ok":true},5]\n')
    (report,) = serve([{"report": True}], "learn", "--state", "s")
    assert (report["rounds"], report["attention"]) == (2, [])


def test_a_served_prediction_is_scored_in_place_of_the_models_own():
    flags = "learn", "--loss", "logistic", "--drop", "mail", "--state", "s"
    with service(*flags) as client:
        assert client.post({"id": 0, "ask": {"x": 0}, "served": 2})["code"] == "bad_input"
        for id in range(30):
            client.post(
                [{"id": id, "ask": {"x": id % 2, "mail": "a"}, "served": 0.5}, {"id": id, "tell": id % 2}]
            )
        assert client.post({"id": 0, "tell": 1, "served": 0.5})["code"] == "bad_request"
    with service(*flags) as client:
        metrics = client.metrics()
        assert metrics["own_mean_loss"] < metrics["mean_loss"] == pytest.approx(0.6931471805599453)
    session = regretta.Session("learn")
    session.tell(session.ask({"x": 1}, served=7).id, 4)
    assert session.result().mean_loss == 9
    with pytest.raises(ValueError, match="only `learn`"):
        regretta.Session("combine").ask({"a": 1, "b": 2}, served=7)


def test_each_refusal_has_a_status_and_a_code():
    with service("learn") as client:

        def refused(method, path, body=None):
            status, text = client.call(method, path, body)
            return status, json.loads(text)["code"]

        assert refused("GET", "/v1/report") == (400, "bad_input")
        assert client.post([]) == [] and len(client.post(pair(0))) == 2
        for body in [b"", b"{", b"[{},", b"\xff", b"7", b'{"id":1,"ask":{}} {}', b"[" * 100_000]:
            assert refused("POST", "/v1/requests", body) == (400, "bad_request")
        assert refused("POST", "/v1/requests", json.dumps(pair(0)[0])) == (409, "duplicate_id")
        assert refused("POST", "/v1/requests", "[" + "1," * 100_000 + "1]") == (413, "too_large")
        assert refused("GET", "/v1/requests") == (405, "wrong_method")
        assert refused("GET", "/../s") == (404, "not_found")
        answers = client.post([{"report": True}, [1, {}], {"report": True}, pair(1)[0]])
        assert [answer.get("code") for answer in answers] == [None, "bad_request", "bad_request", None]


def test_only_loopback_is_open_without_a_token(monkeypatch):
    # The port is taken, so even a broken guard would open nothing.
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "REGRETTA_TOKEN" in refusal("serve", "learn", "--listen", f"0.0.0.0:{taken.getsockname()[1]}")
    assert "such as 127.0.0.1:8080" in refusal("serve", "learn", "--listen", "8080")
    with pytest.raises(ValueError, match="opens no port"):
        regretta.Session("learn", listen="127.0.0.1:0")
    monkeypatch.setenv("REGRETTA_TOKEN", "")
    assert "not empty" in refusal("serve", "learn", "--listen", "127.0.0.1:0")


def test_a_foreign_page_and_a_client_without_the_token_change_nothing(monkeypatch):
    monkeypatch.setenv("REGRETTA_TOKEN", "s3cret")
    basic = "Basic " + base64.b64encode(b"anyone:s3cret").decode()
    with service("learn") as client:

        def status(**headers):
            headers = {"Authorization": "Bearer s3cret", **headers}
            return client.call("POST", "/v1/requests", json.dumps(pair(0)[0]), **headers)[0]

        for host in ["example.com", "localhost.example.com", "127.0.0.1.example.com:80", ""]:
            assert status(Host=host) == 403
        for origin in ["http://example.com", "null", "http://127.0.0.1:1"]:
            assert status(Origin=origin) == 403
        for wrong in ["", "Bearer", "Bearer s3cre", "Bearer s3cret2", "s3cret", basic]:
            assert status(Authorization=wrong) == 401
        paths = ["/", "/metrics", "/v1/report", "/healthz"]
        assert [client.call("GET", path)[0] for path in paths] == [401, 401, 401, 200]
        assert client.call("GET", "/", Authorization=basic)[0] == 200
        assert status(Host="[::1]:80", Origin="http://[::1]:80") == 200


def test_users_text_stays_text_in_the_page_and_in_the_metrics():
    name = '<script>"x"\\ } 1\nregretta_fake'
    with service("audit", "--action", "a", "--probability", 0.5, "--reward", "r") as client:
        for id in range(40):
            client.post([{"id": id, "ask": {"a": [name, "control"][id % 2]}}, {"id": id, "tell": id % 3 % 2}])
        (lift,), metrics = client.report()["lifts"], client.metrics()
        labels = f'{{name={json.dumps(name)},baseline="control"}}'
        assert [metrics[f"lift_{end}{labels}"] for end in ("lower", "upper")] == [
            lift["lower"],
            lift["upper"],
        ]
        assert "<script" not in client.call("GET", "/")[1]
        assert "default-src 'none'" in client.last.headers["Content-Security-Policy"]


@pytest.mark.parametrize("files", [1024, 100])
def test_slow_and_silent_clients_cannot_lock_the_others_out(files):
    limited = ["sh", "-c", f'ulimit -n {files}; exec "$@"', "sh"]
    starts = itertools.cycle([b"", POST, POST + b"Content-Length: 99\r\n\r\n{"])
    with service("learn", prefix=limited) as client, contextlib.ExitStack() as stack:
        client.post(pair(0))
        slow = [stack.enter_context(connect(client, next(starts))) for _ in range(min(600, 2 * files))]
        assert "ok" in client.post(pair(1))[1] and "ok" in Client(client.port).post(pair(2))[1]
        with contextlib.suppress(ConnectionResetError):
            assert slow[0].recv(1) == b""


def test_a_request_that_never_ends_is_cut_off():
    with service("learn") as client, connect(client, POST + b"Content-Length: 99\r\n\r\n{") as slow:
        client.post(pair(0))
        assert slow.recv(1) == b"" and client.report()["rounds"] == 1


def test_huge_requests_are_refused_and_a_long_batch_takes_turns():
    with service("learn") as client:
        assert client.call("POST", "/v1/requests", b" " * (20 << 20))[0] == 413
        assert client.call("POST", "/v1/requests", iter([b" " * (1 << 20)] * 5))[0] == 413
        assert b" 413 " in raw(client, POST + b"Content-Length: 99999999999\r\n\r\n")
        assert b" 431 " in raw(client, POST + b"Cookie: " + b"x" * 200_000 + b"\r\n\r\n")
        wide = {"id": "wide", "ask": {f"c{column}": 1 for column in range(10_001)}}
        assert "at most 10000 cells" in client.post(wide)["error"]
        batch = [{"id": id, "ask": {}} for id in range(20_000)]
        long = threading.Thread(target=Client(client.port).post, args=[batch])
        long.start()
        while client.post({"id": 0, "tell": 1}).get("code") == "unknown_id":
            pass
        # It has begun, and this comes before its end.
        assert "prediction" in client.post(batch[-1])
        long.join()


def mutated(text, chance):
    pieces = [b'"', b"\\", b"{", b"}", b"[", b"]", b",", b":", b"\n", b"\r\n", b"\0", b"\xff", b"-", b"1e999"]
    pieces += [
        b"NaN",
        b"null",
        b'"x":1,',
        b'"X":{},',
        b"\\ud800",
        b"\xc3\xa9",
        b"9" * 30,
        b'"served":1,',
        b" ",
    ]
    pieces += [b'"actions":["gift"],', b'"report":true,', b'"id":1e999,', b'"":0,', b'"label":[],']
    for _ in range(chance.choice([0, 1, 1, 2, 4])):
        piece = chance.choice([b"", chance.choice(pieces), chance.choice(pieces)])
        at = text.find(b"{" if piece[1:].endswith(b",") else b"", chance.randrange(len(text))) + 1
        text = text[:at] + piece + text[at + chance.choice([0, 0, 1, 3]) :]
    return text


@pytest.mark.parametrize(
    ("name", "by"), [*((name, None) for name in NAMES), ("learn", "k"), ("allocate", "k")]
)
def test_fuzzed_requests_get_json_and_leave_a_journal_that_gives_the_same_result(name, by):
    seed = os.environ.get("REGRETTA_FUZZ_SEED", "")
    chance, task = random.Random(name + seed), tasks(150)[name]
    flags = [*flags_of(name, task), *(["--drop", "label"] if name == "learn" else []), "--state", "s"]

    def figures(result):
        kept = [
            [own[key] for key in ("rounds", "unscored", task.measure)] for own in result.get("keys", [result])
        ]
        # A reason names its request by where it was read.
        return re.sub(r"the (requests|journal), (row|line) \d+", "", json.dumps(kept))

    if by:
        flags, task = [*flags, "--by", by], task._replace(rows=task.rows.assign(k=["a", "b"] * 75))
    with service(*flags) as client:
        for request in requests_of(task):
            body = json.dumps(chance.choice([request, [request]])).encode()
            if chance.random() < 0.1:
                answer = raw(client, mutated(POST + b"Content-Length: %d\r\n\r\n" % len(body), chance) + body)
                assert re.match(rb"HTTP/1\.. [24]|$", answer), answer
            status, text = client.call("POST", "/v1/requests", mutated(body, chance))
            assert status in (200, 400, 409) and (status == 200) != ("code" in json.loads(text))
            client.post(request)
        before = client.report()
    with service(*flags) as client:
        after = client.report()
    assert before["rounds"] > 50 and "in the journal of" not in " ".join(after["attention"])
    assert figures(before) == figures(after)


def test_metrics_are_labelled_by_key_up_to_their_limit_and_those_in_trouble_come_first():
    with service("learn", "--by", "shop", "--max-loss", 100, "--state", "s") as client:
        for id, (shop, target) in enumerate([("a", 1), ('b"\n\\', 2), ("a", 3)]):
            client.post([{"id": id, "ask": {"shop": shop, "x": id}}, {"id": id, "tell": target}])
        metrics = client.metrics()
        assert [metrics[f"rounds_total{{key={json.dumps(key)}}}"] for key in ("a", 'b"\n\\')] == [2, 1]
        assert (metrics["keys"], metrics["keys_rounds_total"], metrics["series_left_out"]) == (2, 3, 0)
        client.post([{"id": f"k{key}", "ask": {"shop": f"k{key}"}} for key in range(3400)])
        client.post({"id": "k3399", "tell": 1e6})
        while (metrics := client.metrics())["keys"] == 2:
            pass
        assert sum("{key=" in name for name in metrics) == 10_000 and metrics["series_left_out"] > 0
        assert metrics['limits_met{key="k3399"}'] == 0 and metrics["keys_waiting_decisions"] == 3399


def test_a_report_that_is_made_key_by_key_holds_all_that_was_answered_before_it():
    def rounds(ids):
        pairs = [[{"id": id, "ask": {"k": id % 1000, "x": id % 7}}, {"id": id, "tell": id % 5}] for id in ids]
        return [request for both in pairs for request in both]

    with service("learn", "--by", "k") as client, contextlib.closing(Client(client.port)) as other:
        client.post(rounds(range(2000)))
        client.request("GET", "/v1/report")
        other.post(rounds([2000, 2999]))
        # This one comes while the first is under way, and must not be given that.
        later = other.report()
        first = json.loads(client.getresponse().read())
        counts = [key["rounds"] for key in first["keys"]]
        assert counts[1:-1] == [2] * 998 and 2000 <= first["rounds"] == sum(counts) <= 2002
        assert later["rounds"] == 2002 and later == client.post({"report": True})
