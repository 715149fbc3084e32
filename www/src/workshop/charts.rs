//! Three small charts of one queue's last two minutes: depth, rates and waiting time.

use warren::scenario::duration_text;
use yew::prelude::*;

use crate::picture::{NodeId, Sample, StageHandle, use_frames};

const WIDTH: u64 = 1000;
const HEIGHT: u64 = 100;
/// The charts span at least this long, so that a young queue's line grows from the left.
const LEAST_SPAN_MS: u64 = 30_000;
/// Rates and waits are averaged over this many samples, as single seconds are mostly noise.
const WINDOW: usize = 5;

#[derive(PartialEq, Properties)]
pub struct ChartsProps {
    pub stage: StageHandle,
    pub queue: NodeId,
}

/// A line's name, and its value at the later of two samples.
type Series = (&'static str, fn(&Sample, &Sample) -> Option<u64>);

#[component]
pub fn Charts(ChartsProps { stage, queue }: &ChartsProps) -> Html {
    use_frames(stage, 500);
    let samples = stage.borrow().samples(queue);
    let depth: [Series; 2] = [
        ("ready", |_, now| Some(now.ready)),
        ("unacked", |_, now| Some(now.unacked)),
    ];
    let rates: [Series; 2] = [
        ("in", |then, now| {
            tenths_a_second(now.enqueued.saturating_sub(then.enqueued), then, now)
        }),
        ("out", |then, now| {
            tenths_a_second(now.delivered.saturating_sub(then.delivered), then, now)
        }),
    ];
    let wait: [Series; 1] = [("mean", |then, now| {
        now.waited_ms
            .saturating_sub(then.waited_ms)
            .checked_div(now.delivered.saturating_sub(then.delivered))
    })];
    html! {
        <section class="charts" aria-label="Charts">
            { chart("Depth", &samples, &depth, |count| count.to_string()) }
            { chart("Per second", &samples, &rates, |tenths| format!("{}.{}", tenths / 10, tenths % 10).replace(".0", "")) }
            { chart("Waiting", &samples, &wait, |ms| duration_text(if ms > 1000 { ms / 100 * 100 } else { ms })) }
        </section>
    }
}

fn tenths_a_second(count: u64, then: &Sample, now: &Sample) -> Option<u64> {
    (count * 10_000).checked_div(now.at_ms.saturating_sub(then.at_ms))
}

fn chart(
    title: &'static str,
    samples: &[Sample],
    series: &[Series],
    spell: fn(u64) -> String,
) -> Html {
    let values = |(_, value): &Series| -> Vec<Option<u64>> {
        samples
            .iter()
            .enumerate()
            .map(|(index, now)| value(&samples[index.saturating_sub(WINDOW)], now))
            .collect()
    };
    let lines: Vec<_> = series.iter().map(values).collect();
    let peak = lines.iter().flatten().flatten().copied().max().unwrap_or(0);
    let start_ms = samples.first().map_or(0, |first| first.at_ms);
    let span_ms = samples
        .last()
        .map_or(0, |last| last.at_ms - start_ms)
        .max(LEAST_SPAN_MS);
    let path = |(hue, values): (usize, &Vec<Option<u64>>)| {
        let (mut d, mut pen) = (String::new(), 'M');
        for (sample, value) in samples.iter().zip(values) {
            let x = (sample.at_ms - start_ms) * WIDTH / span_ms;
            // `h0` gives a lone point its dot.
            d.extend(
                value.map(|value| format!("{pen}{x} {}h0", HEIGHT - value * HEIGHT / peak.max(1))),
            );
            pen = if value.is_some() { 'L' } else { 'M' };
        }
        html! { <path class={format!("series-{hue}")} {d} /> }
    };
    let legend = series.iter().zip(&lines).enumerate().map(|(hue, ((name, _), values))| {
        let latest = values.last().copied().flatten().map_or_else(|| "–".to_owned(), spell);
        html! { <span class={format!("chart-key series-{hue}")}>{ *name }{ " " }<b>{ latest }</b></span> }
    });
    html! {
        <figure class="chart">
            <figcaption class="eyebrow">{ title }</figcaption>
            <svg viewBox="0 0 1000 100" preserveAspectRatio="none" aria-hidden="true">{ for lines.iter().enumerate().map(path) }</svg>
            <small><span>{ duration_text(span_ms / 1000 * 1000) }</span><span>{ format!("peak {}", spell(peak)) }</span></small>
            { for legend }
        </figure>
    }
}
