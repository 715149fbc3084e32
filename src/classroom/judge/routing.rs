//! Exercises about where one message goes: predict, and find the key.

use super::trial::{self, Work, join};
use super::{Verdict, Witness, as_set, key_in_prose, listed};
use crate::analysis::prover::{MAX_KEY_BYTES, find_key};
use crate::classroom::exercise::{Exercise, Task};
use crate::classroom::fields::{read_list, write_item};
use crate::scenario::{
    Action, Binding, Bounds, Counter, DEFAULT_VHOST, Expectation, narrate, quote, quote_if_needed,
};

/// What an exercise about routing has on its picture.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Routes {
    /// The exchange that is published to: a prediction's own, or else the first topic exchange.
    pub exchange: String,
    /// The key of a prediction's message.
    pub key: String,
    /// The headers of a prediction's message, as a scenario writes them.
    pub headers: String,
    /// In the order declared. Patterns are bound to the last.
    pub queues: Vec<String>,
    bindings: Vec<Binding>,
    topic_exchanges: Vec<String>,
    has_other_routes: bool,
}

impl Exercise {
    /// The exchange, queues and bindings of the exercise's scenario.
    pub fn routes(&self) -> Result<Routes, String> {
        let send = match &self.task {
            Task::Predict { send } => send,
            _ => "",
        };
        let mut routes = Routes::default();
        let mut target = None;
        for statement in trial::parse(&join(&[&self.scenario, send]))?.statements {
            match statement.action {
                Action::Exchange(exchange) => {
                    routes.has_other_routes |=
                        exchange.arguments.get("alternate-exchange").is_some();
                    if exchange.kind == "topic" {
                        routes.topic_exchanges.push(exchange.name);
                    }
                }
                Action::Queue(queue) => routes.queues.push(queue.name),
                Action::Bind(binding) => {
                    routes.has_other_routes |= binding.to_exchange;
                    routes.bindings.push(binding);
                }
                Action::Publish {
                    exchange,
                    key,
                    message,
                    ..
                } if statement.span.start >= self.scenario.len() => {
                    routes.headers = message
                        .headers()
                        .map(ToString::to_string)
                        .unwrap_or_default();
                    routes.key = key;
                    target = Some(exchange);
                }
                other => {
                    return Err(format!(
                        "This kind of exercise is set up by exchanges, queues and bindings, not by `{other}`."
                    ));
                }
            }
        }
        let target = target.or_else(|| {
            routes
                .topic_exchanges
                .first()
                .cloned()
                .filter(|_| send.is_empty())
        });
        routes.exchange = target.filter(|_| !routes.queues.is_empty()).ok_or(
            "This kind of exercise needs a queue, and a topic exchange or a `publish` to send.",
        )?;
        Ok(routes)
    }
}

impl Routes {
    pub(super) fn publish(&self, key: &str) -> String {
        format!(
            "publish {} {} {}",
            quote_if_needed(&self.exchange),
            quote_if_needed(key),
            quote(key)
        )
    }

    /// The topic patterns that lead from the exchange to the queues that `is_wanted` picks.
    fn patterns(&self, is_wanted: impl Fn(&String) -> bool) -> Vec<&str> {
        let is_topic = self.topic_exchanges.contains(&self.exchange);
        let leads_there = |it: &&Binding| {
            is_topic && it.source == self.exchange && !it.to_exchange && is_wanted(&it.destination)
        };
        self.bindings
            .iter()
            .filter(leads_there)
            .map(|it| it.key.as_str())
            .collect()
    }

    /// Runs `script` and sees which queues hold a message.
    fn reached(&self, script: &str, work: &mut Work) -> Result<Vec<String>, String> {
        let simulation = work.run(script)?;
        if let Some(refusal) = simulation.unexpected_refusals().first() {
            return Err(narrate::happening(&refusal.happening));
        }
        let holds_one = |queue: &&String| {
            let counts = vec![(
                Counter::Ready,
                Bounds {
                    min: 1,
                    max: u64::MAX,
                },
            )];
            let subject = Some(queue.to_string());
            simulation
                .check(DEFAULT_VHOST, &Expectation::Counts { subject, counts })
                .passed
        };
        Ok(as_set(
            self.queues.iter().filter(holds_one).cloned().collect(),
        ))
    }

    fn named_queues(&self, names: Vec<String>) -> Result<Vec<String>, String> {
        match names.iter().find(|name| !self.queues.contains(name)) {
            Some(name) => Err(format!("There is no queue `{name}`.")),
            None => Ok(as_set(names)),
        }
    }

    /// The patterns of the queues that are in one list but not in the other.
    fn witness(&self, key: &str, reached: &[String], believed: &[String]) -> Option<Witness> {
        let patterns = self.patterns(|queue| reached.contains(queue) != believed.contains(queue));
        (!patterns.is_empty()).then(|| Witness {
            key: key.into(),
            patterns: as_set(patterns.into_iter().map(String::from).collect()),
        })
    }

    /// A shortest key that reaches exactly the queues in `reach`, if any does.
    pub(in crate::classroom) fn key_reaching(
        &self,
        reach: &[String],
        work: &mut Work,
    ) -> Result<Option<String>, String> {
        if self.has_other_routes {
            return Err("Finding a key needs queues that are bound straight to one exchange, with no alternate.".into());
        }
        let each_of: Vec<_> = reach
            .iter()
            .map(|name| self.patterns(|queue| queue == name))
            .collect();
        let each_of: Vec<_> = each_of.iter().map(Vec::as_slice).collect();
        let none_of = self.patterns(|queue| !reach.contains(queue));
        work.prove(|spent| find_key(&each_of, &none_of, spent))
    }
}

pub fn judge_prediction(
    exercise: &Exercise,
    send: &str,
    answer: &str,
    work: &mut Work,
) -> Result<Verdict, String> {
    let routes = exercise.routes()?;
    let predicted = routes.named_queues(read_list(answer)?)?;
    let script = join(&[&exercise.scenario, send]);
    let reached = routes.reached(&script, work)?;
    Ok(Verdict {
        passed: reached == predicted,
        summary: format!("The message reaches {}.", listed(&reached)),
        witness: routes.witness(&routes.key, &reached, &predicted),
        script,
        symptom: predicted,
        ..Verdict::default()
    })
}

pub fn judge_key(
    exercise: &Exercise,
    reach: &[String],
    answer: &str,
    work: &mut Work,
) -> Result<Verdict, String> {
    let routes = exercise.routes()?;
    let reach = routes.named_queues(reach.to_vec())?;
    let key = match &read_list(answer)?[..] {
        [] => return judge_no_key(exercise, &routes, &reach, work),
        [key] if key.len() <= MAX_KEY_BYTES => key.clone(),
        [_] => return Err(format!("A key may be up to {MAX_KEY_BYTES} bytes long.")),
        _ => return Err("Give one key. Its words are joined by dots, not spaces.".into()),
    };
    let script = join(&[&exercise.scenario, &routes.publish(&key)]);
    let reached = routes.reached(&script, work)?;
    let mut summary = format!(
        "With {}, the message reaches {}.",
        key_in_prose(&key),
        listed(&reached)
    );
    if reached != reach {
        summary += &format!(" The goal is {}.", listed(&reach));
    }
    Ok(Verdict {
        passed: reached == reach,
        summary,
        witness: routes.witness(&key, &reached, &reach),
        script,
        symptom: reached.iter().map(|name| write_item(name)).collect(),
        ..Verdict::default()
    })
}

fn judge_no_key(
    exercise: &Exercise,
    routes: &Routes,
    reach: &[String],
    work: &mut Work,
) -> Result<Verdict, String> {
    let passed = routes.key_reaching(reach, work)?.is_none();
    let summary = if passed {
        format!(
            "Proved: of all possible keys, none reaches exactly {}.",
            listed(reach)
        )
    } else {
        "There is such a key. Keep looking.".into()
    };
    Ok(Verdict {
        passed,
        symptom: vec![summary.clone()],
        summary,
        script: exercise.scenario.clone(),
        ..Verdict::default()
    })
}

pub fn evidence(exercise: &Exercise, script: &str, reached: &[String]) -> Result<String, String> {
    let expect = |queue: &String| {
        format!(
            "expect {} ready={}\n",
            quote_if_needed(queue),
            u8::from(reached.contains(queue))
        )
    };
    Ok(script.to_owned()
        + &exercise
            .routes()?
            .queues
            .iter()
            .map(expect)
            .collect::<String>())
}
