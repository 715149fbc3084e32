<?php

use PhpAmqpLib\Channel\AMQPChannel;
use PhpAmqpLib\Connection\AMQPStreamConnection;
use PhpAmqpLib\Exception\AMQPBasicCancelException;
use PhpAmqpLib\Exception\AMQPConnectionClosedException;
use PhpAmqpLib\Exception\AMQPProtocolException;
use PhpAmqpLib\Message\AMQPMessage;
use PhpAmqpLib\Wire\AMQPArray;
use PhpAmqpLib\Wire\AMQPTable;

require is_file('vendor/autoload.php') ? 'vendor/autoload.php' : 'PhpAmqpLib/autoload.php';

final class Run
{
    public static array $connections = [];
    public static array $channels = [];
    /** Unacked bodies, by channel and delivery tag. */
    public static array $held = [];
    public static array $timers = [];
    /** The names that the broker gave to server-named queues. */
    public static array $named = [];
    public static array $stopped = [];
    public static int $activity = 0;
    /** The scenario's time. It waits for the broker, so a slow machine changes no order. */
    public static float $clock = 0;
}

function report(string $line): void
{
    Run::$activity++;
    echo $line, "\n";
}

function refusals(string $client, callable $action): void
{
    try {
        $action();
    } catch (AMQPBasicCancelException) {
        // The consumer's queue was deleted.
        Run::$activity++;
    } catch (AMQPProtocolException | AMQPConnectionClosedException $refusal) {
        report("$client refused: {$refusal->getCode()} {$refusal->getMessage()}");
    }
}

function is_open(?AMQPChannel $channel): bool
{
    return $channel?->is_open() && $channel->getConnection()?->isConnected();
}

/** Lends a client's channel, opening it if need be. */
function acting(callable $action, string $client, string $name = '', string $vhost = '/', ?array $login = null): void
{
    if (!(Run::$connections[$client] ?? null)?->isConnected()) {
        $url = array_map('rawurldecode', parse_url($GLOBALS['argv'][1] ?? (getenv('AMQP_URL') ?: 'amqp://localhost')));
        [$user, $password] = $login ?? [$url['user'] ?? 'guest', $url['pass'] ?? 'guest'];
        $vhost = $vhost === '/' ? (substr($url['path'] ?? '', 1) ?: '/') : $vhost;
        Run::$connections[$client] = new AMQPStreamConnection($url['host'], (int) ($url['port'] ?? 5672), $user, $password, $vhost);
    }
    $channel = Run::$channels[$client][$name] ?? null;
    if (!is_open($channel)) {
        $channel = Run::$channels[$client][$name] = Run::$connections[$client]->channel();
        Run::$held[spl_object_id($channel)] = [];
        $channel->set_return_listener(fn ($code, $text, $exchange, $key, $message) => report("$client returned: $message->body"));
        $channel->set_nack_handler(fn ($message) => report("$client nacked: $message->body"));
    }
    refusals($client, function () use ($action, $channel) {
        $action($channel);
        round_trip($channel);
    });
    settle();
}

function round_trip(AMQPChannel $channel): void
{
    $channel->exchange_declare('amq.direct', 'direct', passive: true);
    while ($channel->hasPendingMethods()) {
        $channel->wait();
    }
    $channel->wait_for_pending_acks_returns();
}

/** Returns once the broker has answered all that was sent, and nothing more is due. */
function settle(): void
{
    for ($quietRounds = 0; $quietRounds < 2;) {
        $before = Run::$activity;
        while (Run::$timers && Run::$timers[0][0] <= Run::$clock) {
            array_shift(Run::$timers)[1]();
        }
        foreach (Run::$channels as $client => $channels) {
            foreach (array_filter($channels, 'is_open') as $channel) {
                refusals((string) $client, fn () => is_open($channel) && round_trip($channel));
            }
        }
        $quietRounds = Run::$activity === $before ? $quietRounds + 1 : 0;
    }
}

function later(float $seconds, callable $action): void
{
    Run::$activity++;
    Run::$timers[] = [round(Run::$clock + $seconds, 3), $action];
    usort(Run::$timers, fn ($a, $b) => $a[0] <=> $b[0]);
}

function wait(float $seconds): void
{
    for ($end = round(Run::$clock + $seconds, 3); Run::$clock < $end; settle()) {
        $step = min($end, round(Run::$clock + 0.1, 3), Run::$timers[0][0] ?? $end);
        usleep((int) (($step - Run::$clock) * 1e6));
        Run::$clock = $step;
    }
}

/** Lets consumers and producers run until they have nothing left to do. */
function finish(): void
{
    while (Run::$timers) {
        wait(Run::$timers[0][0] - Run::$clock);
    }
    foreach (Run::$connections as $client => $connection) {
        close((string) $client);
    }
}

function close(string $client, ?string $name = null): void
{
    ($name === null ? Run::$connections[$client] ?? null : Run::$channels[$client][$name] ?? null)?->close();
    settle();
}

/** Calls send(1), send(2) and so on; without `times`, for ever. */
function produce(string $who, AMQPChannel $channel, callable $send, float $every = 0, int $times = 0, int $commit_every = 0): void
{
    $turn = function (int $n) use (&$turn, $who, $channel, $send, $every, $times, $commit_every) {
        if (is_open($channel) && !isset(Run::$stopped[$who])) {
            refusals($who, function () use ($n, $channel, $send, $times, $commit_every) {
                $send($n);
                if ($commit_every && ($n % $commit_every === 0 || $n === $times)) {
                    $channel->tx_commit();
                }
            });
            Run::$activity++;
            if ($n !== $times) {
                later($every, fn () => $turn($n + 1));
            }
        }
    };
    unset(Run::$stopped[$who]);
    later(0, fn () => $turn(1));
}

function get(string $who, AMQPChannel $channel, string $queue, bool $auto_ack = false): void
{
    $message = $channel->basic_get($queue, $auto_ack);
    report($message ? "$who got: $message->body" : "$who got nothing");
    if ($message && !$auto_ack) {
        Run::$held[spl_object_id($channel)][$message->getDeliveryTag()] = $message->body;
    }
}

/** Takes the tag of the oldest message that this channel holds, or of the oldest with this body. */
function unacked(AMQPChannel $channel, ?string $body = null, bool $multiple = false): int
{
    $held = &Run::$held[spl_object_id($channel)];
    $tag = ($body === null ? array_key_first($held) : array_search($body, $held, true))
        ?: throw new RuntimeException('There is no such unacked message.');
    $held = array_filter($held, fn ($other) => $multiple ? $other > $tag : $other !== $tag, ARRAY_FILTER_USE_KEY);
    return $tag;
}

/** A share is a percentage, or a text that the body contains. */
function is_in(int|string $share, string $body): bool
{
    return is_string($share) ? str_contains($body, $share) : random_int(0, 99) < $share;
}

/** A consumer's callback. It works on one message at a time. */
function worker(string $who, float $takes = 0, string $acks = 'when done', int|string $rejects = 0, int|string $requeues = 0, ?string $replies = null): callable
{
    $inbox = new SplQueue();
    $done = function () use (&$done, $inbox, $takes, $acks, $rejects, $requeues, $replies) {
        $message = $inbox->dequeue();
        if (!is_open($message->getChannel())) {
            return;
        }
        if (is_in($rejects, $message->body)) {
            $message->reject(requeue: false);
        } elseif (is_in($requeues, $message->body)) {
            $message->nack(requeue: true);
        } else {
            if ($replies !== null && $message->has('reply_to')) {
                $properties = array_intersect_key($message->get_properties(), ['correlation_id' => true]);
                $answer = new AMQPMessage(str_replace('{body}', $message->body, $replies), $properties);
                $message->getChannel()->basic_publish($answer, '', $message->get('reply_to'));
            }
            if ($acks === 'when done') {
                $message->ack();
            }
        }
        Run::$activity++;
        if (!$inbox->isEmpty()) {
            later($takes, $done);
        }
    };
    return function (AMQPMessage $message) use ($who, $inbox, $done, $takes, $acks) {
        report("$who got: $message->body");
        if ($acks !== 'when done') {
            Run::$held[spl_object_id($message->getChannel())][$message->getDeliveryTag()] = $message->body;
        }
        $inbox->enqueue($message);
        if ($inbox->count() === 1) {
            later($takes, $done);
        }
    };
}
