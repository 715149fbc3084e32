"""Other people's clients, for the tests beside this file: `clients.py FUNCTION ARGUMENT...`."""

import os
import pty
import ssl
import sys
import termios
import time
import warnings

import pika


def connect(url, authority=None):
    parameters = pika.URLParameters(url)
    if authority:
        context = ssl.create_default_context(cafile=authority)
        parameters.ssl_options = pika.SSLOptions(context, "localhost")
    return pika.BlockingConnection(parameters)


def consume(url, queue):
    connect(url).channel().basic_consume(queue, print, consumer_tag="tag")
    print("consuming", flush=True)
    sys.stdin.read()


def echo_over_tls(url, authority):
    """Bodies on both sides of a record's size, and more than the socket can hold."""
    bodies = [bytes([size % 251]) * size for size in (0, 1, 16384, 16385, 300000, 8000000, 2)]
    with connect(url, authority) as connection:
        channel = connection.channel()
        channel.queue_declare("echo")
        for body in bodies:
            channel.basic_publish("", "echo", body)
        deliveries = channel.consume("echo", auto_ack=True)
        assert [next(deliveries)[2] for _ in bodies] == bodies


def wait_to_be_closed(url):
    connection = connect(url)
    try:
        while True:
            connection.sleep(1)
    except pika.exceptions.ConnectionClosedByBroker as closed:
        print(closed.reply_text)


def type_password(warren, folder):
    """Prints all that a terminal shows while a user is added."""
    pid, terminal = pty.fork()
    if pid == 0:
        os.execv(warren, [warren, "ctl", "--data-dir", folder, "add_user", "ada"])
    shown = b""
    while b"Password" not in shown:
        shown += os.read(terminal, 1000)
    deadline = time.monotonic() + 10
    while termios.tcgetattr(terminal)[3] & termios.ECHO and time.monotonic() < deadline:
        time.sleep(0.01)
    os.write(terminal, b"hush\n")
    while b"Added" not in shown:
        shown += os.read(terminal, 1000)
    os.waitpid(pid, 0)
    print(shown.decode())


def fill(url, queue, count):
    with connect(url) as connection:
        channel = connection.channel()
        channel.queue_declare(queue, durable=True)
        channel.tx_select()
        for number in range(int(count)):
            properties = pika.BasicProperties(delivery_mode=2, headers={"number": number})
            channel.basic_publish("", queue, str(number), properties)
        channel.tx_commit()


def drain(url, queue, count):
    with connect(url) as connection:
        deliveries = connection.channel().consume(queue, auto_ack=True, inactivity_timeout=60)
        for number in range(int(count)):
            _, properties, body = next(deliveries)
            assert (body, properties.headers["number"]) == (b"%d" % number, number)
            assert properties.delivery_mode == 2


def refusals(url):
    """Prints what a user may do who may configure c*, write w* and read r*."""
    names = ["c", "w", "r", "n"]
    attempts = {
        "queue": lambda channel, name: channel.queue_declare(name),
        "passive queue": lambda channel, name: channel.queue_declare(name, passive=True),
        "exchange": lambda channel, name: channel.exchange_declare(name),
        "passive exchange": lambda channel, name: channel.exchange_declare(name, passive=True),
        "dead letters": lambda channel, name: channel.queue_declare(
            "cr" + name, arguments={"x-dead-letter-exchange": name}
        ),
        "alternate": lambda channel, name: channel.exchange_declare(
            "cr" + name, arguments={"alternate-exchange": name}
        ),
        "bind from": lambda channel, name: channel.queue_bind("w", name),
        "bind to": lambda channel, name: channel.queue_bind(name, "r"),
        "unbind": lambda channel, name: channel.queue_unbind(name, "r"),
        "bind exchange": lambda channel, name: channel.exchange_bind(name, "r"),
        "publish": lambda channel, name: channel.basic_publish(name, "", ""),
        "publish by default": lambda channel, name: channel.basic_publish("", name, ""),
        "get": lambda channel, name: channel.basic_get(name),
        "consume": lambda channel, name: channel.basic_consume(name, lambda *_: None),
        "purge": lambda channel, name: channel.queue_purge(name),
        "delete queue": lambda channel, name: channel.queue_delete(name),
        "delete exchange": lambda channel, name: channel.exchange_delete(name),
    }
    with connect(url) as connection:
        for label, attempt in attempts.items():
            allowed = []
            for name in names:
                channel = connection.channel()
                channel.confirm_delivery()
                try:
                    attempt(channel, name)
                    allowed.append(name)
                except pika.exceptions.ChannelClosedByBroker as closed:
                    assert closed.reply_code == 403, (label, name, closed)
            print(label + ":", *allowed)


def amqpstorm(http, amqp):
    from amqpstorm.management import ApiError, ManagementApi

    api = ManagementApi(http, "guest", "guest")
    assert api.aliveness_test("/") == {"status": "ok"}
    assert api.healthchecks.get() == {"status": "ok"}
    assert api.whoami()["name"] == "guest"
    assert api.node(api.overview()["node"])["running"]
    api.virtual_host.create("storm")
    api.user.create("storm", "secret", tags="management")
    api.user.set_permission("storm", "storm")
    assert api.user.get_permissions("storm")[0]["read"] == ".*"
    api.exchange.declare("x", "topic", virtual_host="storm", durable=True)
    for number in range(105):
        api.queue.declare(f"q{number}", virtual_host="storm")
    assert len(api.queue.list("storm", page_size=100)) == 105
    assert len(api.queue.list("storm", name="^q1.$", use_regex=True, page_size=3)) == 10
    api.queue.bind("q1", "x", "a.*", virtual_host="storm")
    assert api.basic.publish("你好", "a.b", "x", "storm", {"priority": 3}) == {"routed": True}
    assert api.queue.get("q1", "storm")["messages"] == 1
    [message] = api.basic.get("q1", "storm")
    assert (message.body, message.priority) == ("你好", 3)
    api.queue.unbind("q1", "x", "a.*", virtual_host="storm")
    assert api.exchange.bindings("x", "storm") == []
    connection = connect(amqp + "/storm")
    connection.channel()
    [listed] = api.connection.list()
    assert api.channel.get(api.channel.list()[0]["name"])["vhost"] == "storm"
    api.connection.close(listed["name"], reason="enough")
    try:
        connection.channel()
        raise AssertionError("the connection is still open")
    except pika.exceptions.ConnectionClosedByBroker as closed:
        assert closed.reply_text == "CONNECTION_FORCED - enough"
    api.user.delete(["storm"])
    api.virtual_host.delete("storm")
    try:
        api.virtual_host.get("storm")
        raise AssertionError("the vhost is still there")
    except ApiError as error:
        assert error.error_code == 404


warnings.filterwarnings("ignore", "BlockingConnection is deprecated")
globals()[sys.argv[1]](*sys.argv[2:])
