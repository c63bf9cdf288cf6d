"""Overload and hang-ups, judged by work done and never by time. Also run under ThreadSanitizer."""

import signal

from support.daemon import wait_until
from support.wire import REQUEST, begin, receive, refusal

SENTENCE = "My parcel is late again and I would like to know why. "
MEDIUM = {**REQUEST, "state": SENTENCE * 40}
LONG = {**REQUEST, "state": SENTENCE * 150}
ROOMY = ("--max-request-tokens", 1_000_000, "--timeout", 600)


def computed(daemon):
    return daemon.metrics()["umpire_computed_tokens_total"]


def test_overload_gives_right_answers_and_clean_refusals(start):
    daemon = start(*ROOMY, "--max-queue-tokens", 6000)
    expected = daemon.ask(MEDIUM)
    daemon.process.send_signal(signal.SIGSTOP)  # so that they all arrive at once
    clients = [begin(daemon, MEDIUM) for _ in range(16)]
    daemon.process.send_signal(signal.SIGCONT)
    assert daemon.get("/health").status == 200
    responses = list(map(receive, clients))
    assert {response.status for response in responses} == {200, 529}
    for response in responses:
        if response.status == 200:
            assert response.json == expected
        else:
            refusal(response, 529)
            assert response.json["detail"]["error_type"] == "system_overloaded"
    metrics = daemon.metrics()
    assert metrics["umpire_queue_tokens"] == metrics["umpire_buffered_bytes"] == 0


def test_work_whose_client_has_gone_is_dropped(start):
    daemon = start(*ROOMY, "--max-queue-tokens", 10_000_000)
    daemon.ask(LONG)
    one_long = computed(daemon)
    clients = [begin(daemon, LONG) for _ in range(20)]
    wait_until(lambda: daemon.metrics()["umpire_queue_requests"] > 10, "the queue to fill")
    for client in clients:
        client.close()

    before = computed(daemon)
    daemon.ask(REQUEST)
    wait_until(lambda: daemon.metrics()["umpire_requests_in_flight"] == 0, "the queue to empty")
    assert computed(daemon) - before < one_long
    assert daemon.metrics()['umpire_requests_total{route="/v1/systemone",status="499"}'] > 10


def test_a_short_request_overtakes_a_batch(start):
    daemon = start(*ROOMY)
    with begin(daemon, {**REQUEST, "states": [LONG["state"]] * 200}, "/v1/batch"):
        wait_until(lambda: computed(daemon) > 0, "the batch to start")
        daemon.ask(REQUEST)
        assert daemon.metrics()["umpire_requests_in_flight"] == 1


def test_long_requests_that_fill_the_queue_do_not_shut_out_short_ones(start):
    daemon = start(*ROOMY, "--max-queue-tokens", 6000)
    huge = {**REQUEST, "state": SENTENCE * 3000}
    with begin(daemon, huge), begin(daemon, huge):
        wait_until(lambda: daemon.metrics()["umpire_queue_requests"] == 2, "the queue to fill")
        refusal(daemon.post("/v1/systemone", LONG), 529)
        daemon.ask(REQUEST)
        assert daemon.metrics()["umpire_requests_in_flight"] == 2


def test_html_and_languages_are_read_on_many_threads_at_once(start):
    daemon = start(*ROOMY, "--max-queue-tokens", 10_000_000)
    texts = [SENTENCE, "Mein Paket ist leider schon wieder nicht angekommen."]
    mails = [f"<p>{text}</p><!-- {i} -->" + "<b></b>" * 2000 for i in range(6) for text in texts]
    requests = [{**REQUEST, "state": mail} for mail in mails]
    daemon.process.send_signal(signal.SIGSTOP)
    clients = [begin(daemon, request) for request in requests]
    daemon.process.send_signal(signal.SIGCONT)
    replies = [receive(client).json for client in clients]
    assert replies == [daemon.ask(request) for request in requests]
    for reply, text in zip(replies, texts * 6, strict=True):
        for answer in reply["answers"].values():
            assert ("unsupported_language" in answer["x_umpire"]["reasons"]) == (text != SENTENCE)
