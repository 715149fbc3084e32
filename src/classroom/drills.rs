//! Endless topic exercises, each a pure function of a level, a seed and a number.
//!
//! Assignments store only those three, so what they generate is part of the lesson format: a
//! change here would grade old hand-ins against new questions.

use super::exercise::{Exercise, Task};
use super::fields::{NONE, write_item, write_list};
use super::judge::{Work, listed};
use crate::engine::topic;

/// How hard a drill is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// Words and `*`.
    Stars = 1,
    /// Also `#` at either end.
    Hashes = 2,
    /// Also `#` in the middle, empty words, and rules that take several patterns.
    Corners = 3,
}

impl Level {
    /// From easy to hard.
    pub const ALL: [Self; 3] = [Self::Stars, Self::Hashes, Self::Corners];

    /// The level with this number, from 1.
    pub fn numbered(number: u64) -> Option<Self> {
        Self::ALL.into_iter().find(|&level| level as u64 == number)
    }

    /// What it practises, as lesson prose.
    pub fn topic(self) -> &'static str {
        match self {
            Self::Stars => "Words and `*`",
            Self::Hashes => "`#` at either end",
            Self::Corners => "`#` anywhere, and empty words",
        }
    }

    /// Patterns over the words `A` and `B`, each with the rule that it follows.
    fn rules(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Stars => &[
                ("A.*", "of exactly two words that starts with `A`"),
                ("*.A", "of exactly two words that ends with `A`"),
                ("A.*.*", "of exactly three words that starts with `A`"),
                ("*.A.*", "of exactly three words with `A` in the middle"),
                ("*.*.A", "of exactly three words that ends with `A`"),
                (
                    "A.*.B",
                    "of exactly three words that starts with `A` and ends with `B`",
                ),
                ("*.A.B", "of exactly three words that ends with `A.B`"),
                (
                    "*.A.*.B",
                    "of exactly four words whose second is `A` and whose last is `B`",
                ),
            ],
            Self::Hashes => &[
                ("A.#", "whose first word is `A`, whether or not more follow"),
                (
                    "#.A",
                    "whose last word is `A`, whether or not others come before",
                ),
                ("A.*.#", "of two or more words that starts with `A`"),
                ("*.A.#", "of any length whose second word is `A`"),
                ("#.A.*", "of any length whose last word but one is `A`"),
                ("#.A.#", "that has the word `A` anywhere in it"),
                (
                    "A.*.B.#",
                    "of any length whose first word is `A` and whose third is `B`",
                ),
                ("#.*.*.A", "of three or more words that ends with `A`"),
            ],
            Self::Corners => &[
                (
                    "A.#.B",
                    "of any length that starts with `A` and ends with `B`",
                ),
                (
                    "A.*.#.B",
                    "of three or more words that starts with `A` and ends with `B`",
                ),
                ("#.A.#.B.#", "in which `A` comes somewhere before `B`"),
                ("#.A.B.#", "in which `B` comes straight after `A`, anywhere"),
                (
                    "*.#.A.#.*",
                    "that has `A` as a word that is neither its first nor its last",
                ),
                ("#.A.#.A.#", "that has the word `A` twice or more"),
                ("A.# #.B", "that starts with `A`, or ends with `B`, or both"),
                (
                    "#.A.#.B.# #.B.#.A.#",
                    "that has both `A` and `B` in it, in either order",
                ),
                ("A A.* A.*.*", "of at most three words that starts with `A`"),
            ],
        }
    }
}

const VOCABULARIES: [(&str, [&str; 5]); 5] = [
    ("animals", ["quick", "lazy", "pink", "fox", "rabbit"]),
    ("logs", ["db", "web", "eu", "warn", "error"]),
    ("shop", ["order", "cart", "us", "paid", "sent"]),
    ("home", ["hall", "door", "lamp", "on", "off"]),
    ("trains", ["oslo", "bern", "rome", "late", "night"]),
];
const QUEUES: [&str; 3] = ["Q1", "Q2", "Q3"];

/// The `number`th drill of a seed. Predicting, writing a pattern and finding a key take turns.
pub fn drill(level: Level, seed: u64, number: u64) -> Exercise {
    let mut dice = Dice(seed);
    dice.0 = dice.roll() ^ number.wrapping_mul(3).wrapping_add(level as u64);
    let (exchange, words) = dice.pick(&VOCABULARIES);
    let mut maker = Maker {
        dice,
        level,
        exchange,
        words,
    };
    match number % 3 {
        0 => maker.prediction(),
        1 => maker.rule(),
        _ => maker.key_hunt(),
    }
}

/// SplitMix64, which no library update can change under stored assignments.
struct Dice(u64);

impl Dice {
    fn roll(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    fn below(&mut self, limit: usize) -> usize {
        (self.roll() % limit as u64) as usize
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }
}

struct Maker {
    dice: Dice,
    level: Level,
    exchange: &'static str,
    words: [&'static str; 5],
}

impl Maker {
    fn prediction(&mut self) -> Exercise {
        let (scenario, patterns, likely_key) = self.topology();
        let key = if self.dice.below(3) == 0 {
            self.near_miss(&likely_key)
        } else {
            likely_key
        };
        let reached = QUEUES
            .iter()
            .zip(&patterns)
            .filter(|(_, pattern)| topic::matches(pattern, &key));
        let reached: Vec<_> = reached.map(|(queue, _)| queue).collect();
        let send = format!("publish {} {} \"hello\"", self.exchange, write_item(&key));
        let hint = "Take one pattern at a time. `*` takes exactly one word, even an empty one; `#` takes any number.";
        let task = Task::Predict { send };
        self.exercise(
            "Where does it go?",
            "Three queues, one message.",
            scenario,
            task,
            write_list(&reached),
            hint,
        )
    }

    fn rule(&mut self) -> Exercise {
        let first = self.dice.below(self.words.len());
        let second = (first + 1 + self.dice.below(self.words.len() - 1)) % self.words.len();
        let (a, b) = (self.words[first], self.words[second]);
        let fill = |template: &str| template.replace('A', a).replace('B', b);
        let (solution, rule) = self.dice.pick(self.level.rules());
        let solution = fill(solution);
        let patterns: Vec<_> = solution.split(' ').collect();
        let mut examples = Vec::new();
        // Alternately a key that fits and one that does not.
        for _ in 0..40 {
            let pattern = self.dice.pick(&patterns);
            let is_wanted = examples.len() % 2 == 0;
            let key = self.instance(pattern);
            let key = if is_wanted { key } else { self.near_miss(&key) };
            let is_matched = patterns.iter().any(|pattern| topic::matches(pattern, &key));
            if is_matched == is_wanted && examples.len() < 6 && !examples.contains(&key) {
                examples.push(key);
            }
        }
        let hint = if patterns.len() > 1 {
            "This takes more than one pattern. Put spaces between them."
        } else {
            "One pattern is enough. Write the fixed words, then fill each gap: `*` for one word, `#` for any number."
        };
        let scenario = format!("exchange {} topic\nqueue inbox", self.exchange);
        let text = format!("Catch every key {}.", fill(rule));
        self.exercise(
            "Follow the rule",
            &text,
            scenario,
            Task::Pattern { examples },
            solution,
            hint,
        )
    }

    fn key_hunt(&mut self) -> Exercise {
        // The first level always has an answer; the others have none now and then.
        let may_be_impossible = self.level != Level::Stars && self.dice.below(3) == 0;
        loop {
            let (scenario, ..) = self.topology();
            let left_out = self.dice.pick(&QUEUES);
            let also_left_out = self.dice.pick(&[left_out, left_out, QUEUES[0], QUEUES[2]]);
            let reach = QUEUES
                .into_iter()
                .filter(|queue| ![left_out, also_left_out].contains(queue));
            let reach: Vec<_> = reach.map(String::from).collect();
            let text = format!(
                "Find a key that reaches {} and no other queue, or say that none can.",
                listed(&reach)
            );
            let hint = "Fit the patterns that must match first. Then use what freedom is left to dodge the others.";
            let task = Task::Key {
                reach: reach.clone(),
            };
            let mut exercise =
                self.exercise("Hit the target", &text, scenario, task, NONE.into(), hint);
            let key = exercise
                .routes()
                .and_then(|routes| routes.key_reaching(&reach, &mut Work::default()));
            match key.expect("a drill is small and well formed") {
                Some(key) => exercise.solution = write_item(&key),
                None if may_be_impossible => {}
                None => continue,
            }
            return exercise;
        }
    }

    /// Three queues whose patterns are variations on one key, so that each is a close call.
    fn topology(&mut self) -> (String, Vec<String>, String) {
        let length = 3 + self.dice.below(self.level as usize).min(1);
        let mut key = Vec::new();
        while key.len() < length {
            let word = self.word();
            if !key.contains(&word) {
                key.push(word);
            }
        }
        let mut patterns = Vec::new();
        while patterns.len() < QUEUES.len() {
            let pattern = self.variation(&key);
            if !patterns.contains(&pattern) {
                patterns.push(pattern);
            }
        }
        let mut scenario = format!("exchange {} topic", self.exchange);
        for (queue, pattern) in QUEUES.iter().zip(&patterns) {
            scenario += &format!(
                "\nqueue {queue}\nbind {queue} to {} {}",
                self.exchange,
                write_item(pattern)
            );
        }
        (scenario, patterns, key.join("."))
    }

    fn variation(&mut self, key: &[&'static str]) -> String {
        let mut words = key.to_vec();
        for _ in 0..=self.dice.below(2) {
            let at = self.dice.below(words.len());
            words[at] = "*";
        }
        if self.dice.below(5) < 2 {
            self.disturb(&mut words);
        }
        if self.level != Level::Stars && self.dice.below(4) > 0 {
            let taken = self.dice.below(3).min(words.len() - 1);
            let last_start = words.len() - taken;
            let start = match self.level {
                Level::Corners => self.dice.below(last_start + 1),
                _ => self.dice.pick(&[0, last_start]),
            };
            words.drain(start..start + taken);
            words.insert(start, "#");
        }
        words.join(".")
    }

    /// Changes, drops or adds one word.
    fn disturb(&mut self, words: &mut Vec<&str>) {
        let at = self.dice.below(words.len());
        match self.dice.below(3) {
            0 => words[at] = self.word(),
            1 if words.len() > 1 => drop(words.remove(at)),
            _ => words.insert(at + self.dice.below(2), self.word()),
        }
    }

    fn near_miss(&mut self, key: &str) -> String {
        let mut words: Vec<_> = key.split('.').collect();
        self.disturb(&mut words);
        words.join(".")
    }

    /// A key that `pattern` matches.
    fn instance(&mut self, pattern: &str) -> String {
        let mut words = Vec::new();
        for word in pattern.split('.') {
            match word {
                "*" => words.push(self.word()),
                "#" => words.extend((0..self.dice.below(3)).map(|_| self.word())),
                _ => words.push(word),
            }
        }
        words.join(".")
    }

    fn word(&mut self) -> &'static str {
        let is_empty = self.level == Level::Corners && self.dice.below(9) == 0;
        if is_empty {
            ""
        } else {
            self.dice.pick(&self.words)
        }
    }

    fn exercise(
        &self,
        title: &str,
        text: &str,
        scenario: String,
        task: Task,
        solution: String,
        hint: &str,
    ) -> Exercise {
        Exercise {
            id: "drill".into(),
            title: title.into(),
            text: text.into(),
            why: String::new(),
            is_on_tour: false,
            scenario,
            task,
            start: String::new(),
            solution,
            hints: vec![hint.into()],
            mistakes: Vec::new(),
            line: 0,
        }
    }
}
