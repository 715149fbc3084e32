//! Gathers measurements, and shows their medians as a table or as JSON.

use std::fmt;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use super::workloads::{Settings, Workload};

/// Above this share of its time at work, the load generator may be what limits a figure.
const SATURATED: f64 = 0.9;

/// How much was done in how long, and how much of that time went on waiting for the broker.
#[derive(Clone, Copy, Default)]
pub struct Pace {
    pub count: u64,
    pub elapsed: Duration,
    pub waited: Duration,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Unit {
    PerSecond,
    Microseconds,
}

#[derive(Clone, Copy)]
pub struct Figure {
    /// Tells apart the figures of one workload.
    part: &'static str,
    unit: Unit,
    value: f64,
    generator_busy: Option<f64>,
}

impl From<Pace> for Figure {
    fn from(pace: Pace) -> Self {
        Self {
            part: "",
            unit: Unit::PerSecond,
            value: pace.count as f64 / pace.elapsed.as_secs_f64(),
            generator_busy: Some(1.0 - pace.waited.div_duration_f64(pace.elapsed)),
        }
    }
}

impl From<Duration> for Figure {
    fn from(time: Duration) -> Self {
        Self {
            part: "",
            unit: Unit::Microseconds,
            value: time.as_secs_f64() * 1e6,
            generator_busy: None,
        }
    }
}

impl Figure {
    pub fn of(self, part: &'static str) -> Self {
        Self { part, ..self }
    }

    fn is_limited_by_generator(&self) -> bool {
        self.generator_busy.is_some_and(|busy| busy > SATURATED)
    }

    /// Above 1 when this one is the better.
    fn times_as_fast_as(&self, other: &Self) -> f64 {
        match self.unit {
            Unit::PerSecond => self.value / other.value,
            Unit::Microseconds => other.value / self.value,
        }
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut digits = format!("{:.0}", self.value);
        for at in (1..digits.len().saturating_sub(2)).rev().step_by(3) {
            digits.insert(at, ',');
        }
        let mark = if self.is_limited_by_generator() {
            "*"
        } else {
            ""
        };
        match self.unit {
            Unit::PerSecond => write!(f, "{mark}{digits}/s"),
            Unit::Microseconds => write!(f, "{digits} µs"),
        }
    }
}

#[derive(Serialize)]
pub struct Broker {
    pub product: String,
    pub address: String,
}

/// One kind of figure, with each broker's measurements of it.
struct Row {
    workload: &'static Workload,
    part: &'static str,
    unit: Unit,
    runs: Vec<Vec<Figure>>,
}

#[derive(Serialize)]
struct Failure {
    workload: &'static str,
    broker: usize,
    error: String,
}

pub struct Report {
    brokers: Vec<Broker>,
    settings: Settings,
    runs: u32,
    rows: Vec<Row>,
    failures: Vec<Failure>,
}

impl Report {
    pub fn new(brokers: Vec<Broker>, settings: Settings, runs: u32) -> Self {
        Self {
            brokers,
            settings,
            runs,
            rows: Vec::new(),
            failures: Vec::new(),
        }
    }

    pub fn has_failures(&self) -> bool {
        !self.failures.is_empty()
    }

    pub fn has_failed(&self, workload: &Workload, broker: usize) -> bool {
        (self.failures.iter()).any(|it| (it.workload, it.broker) == (workload.name, broker))
    }

    /// Takes one measurement, and gives a line of progress about it.
    pub fn record(
        &mut self,
        workload: &'static Workload,
        broker: usize,
        outcome: Result<Vec<Figure>>,
    ) -> String {
        let heading = format!("{} on {}:", workload.name, self.label(broker));
        match outcome {
            Ok(figures) => figures.into_iter().fold(heading, |line, figure| {
                self.row_for(workload, figure).runs[broker].push(figure);
                let busy = (figure.generator_busy)
                    .map(|busy| format!(" (generator {:.0}% busy)", busy * 100.0));
                let named = format!("{} {figure}{}", figure.part, busy.unwrap_or_default());
                format!("{line} {}", named.trim_start())
            }),
            Err(error) => {
                self.failures.push(Failure {
                    workload: workload.name,
                    broker,
                    error: format!("{error:#}"),
                });
                format!("{heading} failed: {error:#}")
            }
        }
    }

    fn row_for(&mut self, workload: &'static Workload, figure: Figure) -> &mut Row {
        let is_it = |row: &Row| (row.workload.name, row.part) == (workload.name, figure.part);
        let index = self.rows.iter().position(is_it).unwrap_or(self.rows.len());
        if index == self.rows.len() {
            self.rows.push(Row {
                workload,
                part: figure.part,
                unit: figure.unit,
                runs: vec![Vec::new(); self.brokers.len()],
            });
        }
        &mut self.rows[index]
    }

    fn label(&self, broker: usize) -> String {
        let Broker { product, address } = &self.brokers[broker];
        match self
            .brokers
            .iter()
            .filter(|it| it.product == *product)
            .count()
        {
            1 => product.clone(),
            _ => format!("{product} at {address}"),
        }
    }

    /// A broker that failed once has no figure, whatever its other runs gave.
    fn median(&self, row: &Row, broker: usize) -> Option<Figure> {
        let mut runs = row.runs[broker].clone();
        runs.sort_by(|a, b| a.value.total_cmp(&b.value));
        let median = runs.get(runs.len() / 2).copied();
        median.filter(|_| !self.has_failed(row.workload, broker))
    }

    fn ratio(&self, row: &Row, broker: usize) -> Option<f64> {
        Some(
            self.median(row, 0)?
                .times_as_fast_as(&self.median(row, broker)?),
        )
    }

    pub fn to_json(&self) -> serde_json::Value {
        let result = |row: &Row, broker: usize| {
            let median = self.median(row, broker);
            json!({
                "median": median.map(|figure| figure.value),
                "runs": row.runs[broker].iter().map(|figure| figure.value).collect::<Vec<_>>(),
                "first_is_faster_by": self.ratio(row, broker),
                "generator_busy": median.and_then(|figure| figure.generator_busy),
                "limited_by_generator": median.map(|figure| figure.is_limited_by_generator()),
            })
        };
        let rows = self.rows.iter().map(|row| {
            let results: Vec<_> = (0..self.brokers.len()).map(|it| result(row, it)).collect();
            json!({
                "name": row.name(),
                "about": row.workload.about,
                "unit": row.unit,
                "results": results,
            })
        });
        json!({
            "format": 1,
            "seconds": self.settings.duration.as_secs_f64(),
            "size": self.settings.size,
            "scale": self.settings.scale,
            "brokers": self.brokers,
            "workloads": rows.collect::<Vec<_>>(),
            "failures": self.failures,
        })
    }

    fn cells(&self) -> Vec<Vec<String>> {
        let brokers = || 0..self.brokers.len();
        let mut heading = vec!["Workload".to_owned()];
        heading.extend(brokers().map(|broker| self.label(broker)));
        heading.extend(brokers().skip(1).map(|it| format!("vs {}", self.label(it))));
        let mut lines = vec![heading];
        for row in &self.rows {
            let figure = |it| {
                self.median(row, it)
                    .map_or("failed".into(), |it| it.to_string())
            };
            let ratio = |it| {
                self.ratio(row, it)
                    .map_or("".into(), |it| format!("{it:.2}×"))
            };
            let mut line = vec![row.name()];
            line.extend(brokers().map(figure).chain(brokers().skip(1).map(ratio)));
            lines.push(line);
        }
        lines
    }
}

impl Row {
    fn name(&self) -> String {
        format!("{} {}", self.workload.name, self.part)
            .trim_end()
            .into()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines = self.cells();
        for line in &lines {
            for (column, cell) in line.iter().enumerate() {
                let widths = lines.iter().map(|line| line[column].chars().count());
                let width = widths.max().unwrap_or_default();
                match column {
                    0 => write!(f, "{cell:<width$}")?,
                    _ => write!(f, "   {cell:>width$}")?,
                }
            }
            writeln!(f)?;
        }
        let (runs, duration) = (self.runs, self.settings.duration);
        writeln!(f, "\nEach figure is the median of {runs} × {duration:?}.")?;
        if self.brokers.len() > 1 {
            writeln!(
                f,
                "A ratio says how many times as fast {} is.",
                self.label(0)
            )?;
        }
        if lines.iter().flatten().any(|cell| cell.starts_with('*')) {
            writeln!(
                f,
                "* The load generator hardly waited, so the broker may be faster."
            )?;
        }
        for failure in &self.failures {
            let (workload, broker) = (failure.workload, self.label(failure.broker));
            writeln!(f, "{workload} failed on {broker}: {}", failure.error)?;
        }
        Ok(())
    }
}
