"""Makes most kinds of event, with names and bodies that say whose they are.

Takes the broker's port. It stays connected from printing "ready" until its input ends.
"""

import contextlib
import sys

import pika


def connect(vhost):
    login = pika.PlainCredentials("APPUSER", "password")
    properties = {"connection_name": "APPNAME"}
    settings = pika.ConnectionParameters("127.0.0.1", int(sys.argv[1]), vhost, login, client_properties=properties)
    return pika.BlockingConnection(settings)


def stir(connection, name, body):
    channel = connection.channel()
    channel.confirm_delivery()
    channel.exchange_declare(f"{name}-rest", "fanout")
    channel.exchange_declare(f"{name}-in", "topic", arguments={"alternate-exchange": f"{name}-rest"})
    channel.queue_declare(f"{name}-work", arguments={"x-dead-letter-exchange": f"{name}-rest", "x-expire": 1})
    channel.queue_declare(f"{name}-dead", arguments={"x-max-length": 1})
    channel.queue_declare(f"{name}-full", arguments={"x-max-length": 0, "x-overflow": "reject-publish"})
    channel.queue_bind(f"{name}-work", f"{name}-in", "a.*")
    channel.queue_bind(f"{name}-work", "shared", f"{name}-key")
    channel.basic_publish(f"{name}-in", "unroutable", body)
    channel.queue_bind(f"{name}-dead", f"{name}-rest")
    for key in ["a.1", "a.2", "a.3", "b", "b"]:
        channel.basic_publish(f"{name}-in", key, body, pika.BasicProperties(headers={"note": body}))
    channel.basic_publish("shared", f"{name}-key", body)
    with contextlib.suppress(pika.exceptions.NackError):
        channel.basic_publish("", f"{name}-full", body)
    channel.basic_ack(channel.basic_get(f"{name}-work")[0].delivery_tag)
    for requeue in [True, False]:
        channel.basic_reject(channel.basic_get(f"{name}-work")[0].delivery_tag, requeue)
    channel.basic_qos(prefetch_count=1)
    channel.basic_consume(f"{name}-work", lambda *_: None, consumer_tag=f"{name}-tag")
    channel.queue_declare(f"{name}-brief")
    channel.queue_bind(f"{name}-brief", "shared", "brief")
    channel.queue_purge(f"{name}-brief")
    channel.queue_unbind(f"{name}-brief", "shared", "brief")
    channel.queue_delete(f"{name}-brief")
    with contextlib.suppress(pika.exceptions.ChannelClosedByBroker):
        connection.channel().queue_declare(f"{name}-missing", passive=True)


shop, vault = connect("shop"), connect("VAULT")
for connection in [shop, vault]:
    connection.channel().exchange_declare("shared", "direct")
stir(shop, "OURS", "OPENBODY")
stir(shop, "THEIRS", "CLOSEDBODY")
stir(vault, "VAULT", "SAFEBODY")

channel = shop.channel()
channel.confirm_delivery()
for is_brief in [False, True]:
    replies = channel.queue_declare("", exclusive=True).method.queue
    channel.basic_publish("", replies, "REPLYBODY")
    if is_brief:
        channel.queue_delete(replies)
        channel.basic_publish("", replies, "REPLYBODY")
channel.basic_publish("shared", "OURS-key", "OPENBODY", pika.BasicProperties(headers={"BCC": ["THEIRS-key"]}))
print("ready", flush=True)
sys.stdin.read()
