//! The examples that the playground offers, each a scenario file in `www/gallery`.

#[derive(Debug, PartialEq, Eq)]
pub struct Example {
    /// The file's name, and the example's address: `#example=NAME`.
    pub name: &'static str,
    pub topic: &'static str,
    pub title: &'static str,
    /// What to watch, in a sentence.
    pub watch: &'static str,
    pub text: &'static str,
}

macro_rules! examples {
    ($($topic:literal { $($name:literal, $title:literal, $watch:literal;)* })*) => {
        &[$($(Example {
            name: $name,
            topic: $topic,
            title: $title,
            watch: $watch,
            text: include_str!(concat!("../gallery/", $name, ".warren")),
        },)*)*]
    };
}

/// The first is what a new visitor sees.
pub const EXAMPLES: &[Example] = examples! {
    "Routing" {
        "animals", "Animals", "Type a routing key and see which bindings light up: * stands for one word, # for any number.";
        "stocks", "Stocks", "Four different patterns all match user.stock; the keys after it tell them apart.";
        "packages", "Packages", "Two bindings of queue2 match the first key, yet the queue gets one copy.";
        "log-levels", "Log levels", "A direct exchange wants the exact key: warning goes to both queues, and trace to neither.";
        "fanout", "Fanout", "Every queue gets its own copy whatever the key, and each is emptied at its own pace.";
        "headers", "Headers", "The key is ignored: one binding needs all of its headers, the other any one.";
        "alternate", "Alternate exchange", "An order from Mars matches no binding, and takes the dotted line instead of being dropped.";
    }
    "Sharing work" {
        "two-workers", "Two workers", "Tasks go 1, 3, 5 and 2, 4 in strict turns, even though one worker stands idle.";
        "fair-dispatch", "Fair dispatch", "With prefetch 1, tasks wait in the queue and whoever is free takes the next.";
        "manual-ack", "Ack it yourself", "Click the consumer, then ack, nack or reject what it holds, or disconnect it.";
        "rpc", "RPC", "The server sends each answer to the queue that the question named in reply-to.";
        "priorities", "Priorities", "Urgent tickets go to the front of the queue, but never interrupt the one in hand.";
        "flood", "Heavy traffic", "At 200 messages a second the dots become flow, and the slower consumer falls behind.";
    }
    "Time and failure" {
        "delay", "Delay queue", "Each ring runs down for ten seconds; then the message is dead-lettered to the worker.";
        "idle-queue", "Idle queue", "After eight seconds without a consumer a queue is deleted, with everything in it.";
        "overflow", "Overflow", "Both queues hold three: one drops its oldest message, the other turns the newest away.";
        "retry", "Retry with back-off", "A failed job waits two seconds, fails again, waits six, and then succeeds.";
        "poison", "Poison message", "The worker keeps requeueing one message, until the delivery limit parks it.";
    }
    "Safety" {
        "confirms", "Confirms", "The broker confirms or nacks each message, and confirms even one that reached no queue.";
        "transactions", "Transactions", "Nothing reaches the queue until the commit, and a rollback leaves no trace.";
        "power-cut", "Power cut", "Only a persistent message in a durable queue is still there afterwards.";
        "channels", "Channels and a 406", "A refusal closes one channel of the connection, while the other keeps working.";
        "vhosts", "Virtual hosts", "The same names in two vhosts are different things, and no message crosses over.";
    }
};

pub fn named(name: &str) -> Option<&'static Example> {
    EXAMPLES.iter().find(|example| example.name == name)
}
