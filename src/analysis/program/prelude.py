import heapq
import itertools
import os
import random
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import pika
from pika.adapters.blocking_connection import BlockingChannel
from pika.exceptions import (
    ChannelClosedByBroker,
    ConnectionClosedByBroker,
    NackError,
    UnroutableError,
)
from pika.spec import Basic, BasicProperties

URL = sys.argv[1] if len(sys.argv) > 1 else os.environ.get("AMQP_URL", "amqp://guest:guest@localhost:5672")
Delivery = tuple[Basic.Deliver, BasicProperties, str]
Share = int | str  # a percentage, or a text that the body contains

connections: dict[str, pika.BlockingConnection] = {}
channels: dict[tuple[str, str], BlockingChannel] = {}
held: dict[BlockingChannel, list[tuple[int, str]]] = {}  # the tags and bodies of unacked messages
timers: list[tuple[float, int, Callable[[], None]]] = []
named: dict[str, str] = {}  # the names that the broker gave to server-named queues
stopped: set[str] = set()
refused: list[Exception] = []
order = itertools.count()  # moves on whenever anything happens
clock = 0.0  # the scenario's time; it waits for the broker, so a slow machine changes no order


def report(line: str) -> None:
    next(order)
    print(line, flush=True)


@contextmanager
def refusals(client: str) -> Iterator[None]:
    try:
        yield
    except (ChannelClosedByBroker, ConnectionClosedByBroker) as refusal:
        if not any(refusal is earlier for earlier in refused):  # pika raises some twice
            refused.append(refusal)
            report(f"{client} refused: {refusal.reply_code} {refusal.reply_text}")


@contextmanager
def acting(client: str, name: str = "", vhost: str = "/", login: tuple[str, str] | None = None) -> Iterator[BlockingChannel]:
    """Lends a client's channel, opening it if need be."""
    if client not in connections or not connections[client].is_open:
        parameters = pika.URLParameters(URL)
        parameters.virtual_host = parameters.virtual_host if vhost == "/" else vhost
        parameters.credentials = pika.PlainCredentials(*login) if login else parameters.credentials
        connections[client] = pika.BlockingConnection(parameters)
    channel = channels.get((client, name))
    if channel is None or not channel.is_open:
        channel = channels[client, name] = connections[client].channel()
        channel.add_on_return_callback(lambda _channel, _method, _properties, body: report(f"{client} returned: {body.decode()}"))
    with refusals(client):
        yield channel
        round_trip(channel)
    settle()


def round_trip(channel: BlockingChannel) -> None:
    channel.exchange_declare("amq.direct", passive=True)
    channel.connection.process_data_events()


def settle() -> None:
    """Returns once the broker has answered all that was sent, and nothing more is due."""
    quiet_rounds = 0
    while quiet_rounds < 2:
        before = next(order)
        while timers and timers[0][0] <= clock:
            heapq.heappop(timers)[2]()
        for (client, _), channel in channels.items():
            if channel.is_open:
                with refusals(client):
                    round_trip(channel)
        quiet_rounds = quiet_rounds + 1 if next(order) == before + 1 else 0


def later(seconds: float, action: Callable[[], None]) -> None:
    heapq.heappush(timers, (round(clock + seconds, 3), next(order), action))


def wait(seconds: float) -> None:
    global clock
    end = round(clock + seconds, 3)
    while clock < end:
        step = min(end, round(clock + 0.1, 3), timers[0][0] if timers else end)
        time.sleep(step - clock)
        clock = step
        settle()


def finish() -> None:
    """Lets consumers and producers run until they have nothing left to do."""
    while timers:
        wait(timers[0][0] - clock)
    for client in connections:
        close(client)


def close(client: str, name: str | None = None) -> None:
    it = connections.get(client) if name is None else channels.get((client, name))
    if it is not None and it.is_open:
        it.close()
    settle()


def publish(who: str, channel: BlockingChannel, **message: object) -> None:
    try:
        channel.basic_publish(**message)
    except NackError:
        report(f"{who} nacked: {message['body']}")
    except UnroutableError:
        channel.connection.process_data_events()  # the channel's return callback reports it


def produce(who: str, channel: BlockingChannel, send: Callable[[int], None], every: float = 0, times: int = 0, commit_every: int = 0) -> None:
    """Calls send(1), send(2) and so on; without `times`, for ever."""

    def turn(n: int) -> None:
        if channel.is_open and who not in stopped:
            with refusals(who):
                send(n)
                if commit_every and (n % commit_every == 0 or n == times):
                    channel.tx_commit()
            next(order)
            if n != times:
                later(every, lambda: turn(n + 1))

    stopped.discard(who)
    later(0, lambda: turn(1))


def get(who: str, channel: BlockingChannel, queue: str, auto_ack: bool = False) -> None:
    method, _, body = channel.basic_get(queue, auto_ack)
    report(f"{who} got: {body.decode()}" if method else f"{who} got nothing")
    if method and not auto_ack:
        held.setdefault(channel, []).append((method.delivery_tag, body.decode()))


def unacked(channel: BlockingChannel, body: str | None = None, multiple: bool = False) -> int:
    """Takes the tag of the oldest message that this channel holds, or of the oldest with this body."""
    messages = held.get(channel, [])
    for index, (tag, its_body) in enumerate(messages):
        if body in (None, its_body):
            del messages[0 if multiple else index : index + 1]
            return tag
    sys.exit("There is no such unacked message.")


def is_in(share: Share, body: str) -> bool:
    return share in body if isinstance(share, str) else random.randrange(100) < share


def worker(who: str, takes: float = 0, acks: str = "when done", rejects: Share = 0, requeues: Share = 0, replies: str | None = None) -> Callable[..., None]:
    """A consumer's callback. It works on one message at a time."""
    inbox: list[Delivery] = []

    def on_message(channel: BlockingChannel, method: Basic.Deliver, properties: BasicProperties, body: bytes) -> None:
        report(f"{who} got: {body.decode()}")
        if acks != "when done":
            held.setdefault(channel, []).append((method.delivery_tag, body.decode()))
        inbox.append((method, properties, body.decode()))
        if len(inbox) == 1:
            later(takes, lambda: done(channel))

    def done(channel: BlockingChannel) -> None:
        if not channel.is_open:
            return
        method, properties, body = inbox.pop(0)
        if is_in(rejects, body):
            channel.basic_reject(method.delivery_tag, requeue=False)
        elif is_in(requeues, body):
            channel.basic_nack(method.delivery_tag, requeue=True)
        else:
            if replies is not None and properties.reply_to:
                answer = BasicProperties(correlation_id=properties.correlation_id)
                channel.basic_publish("", properties.reply_to, replies.replace("{body}", body), answer)
            if acks == "when done":
                channel.basic_ack(method.delivery_tag)
        next(order)
        if inbox:
            later(takes, lambda: done(channel))

    return on_message
