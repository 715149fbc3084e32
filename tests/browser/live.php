<?php
// A shop's program. Takes the broker's port and one of: shop, flood, mistake.
require 'PhpAmqpLib/autoload.php';

use PhpAmqpLib\Connection\AMQPStreamConnection;
use PhpAmqpLib\Exception\AMQPProtocolChannelException;
use PhpAmqpLib\Message\AMQPMessage;
use PhpAmqpLib\Wire\AMQPTable;

$connection = new AMQPStreamConnection('127.0.0.1', (int) $argv[1], 'guest', 'guest');
$channel = $connection->channel();
$channel->exchange_declare('shop', 'topic', durable: true, auto_delete: false);
$channel->exchange_declare('failures', 'fanout', durable: true, auto_delete: false);
$declare = fn (string $name, array $arguments) =>
    $channel->queue_declare($name, durable: true, auto_delete: false, arguments: new AMQPTable($arguments));
$declare('orders', ['x-dead-letter-exchange' => 'failures']);
$declare('failed', ['x-expire' => 60000]);
$channel->queue_bind('orders', 'shop', 'order.*');
$channel->queue_bind('failed', 'failures');
$send = fn (string $key, string $body) =>
    $channel->basic_publish(new AMQPMessage($body, ['delivery_mode' => 2]), 'shop', $key);

if ($argv[2] === 'shop') {
    $send('order.new', 'spoilt');
    $send('order.new', '<b>茶</b>');
    $send('refund.new', 'stray');
    $channel->basic_get('orders')->reject(false);
} elseif ($argv[2] === 'flood') {
    $send('refund.new', 'stray');
    for ($number = 1; $number <= 5000; $number++) {
        $send('order.new', "order $number");
    }
} else {
    try {
        $declare('orders', []);
    } catch (AMQPProtocolChannelException) {
    }
}
$connection->close();
