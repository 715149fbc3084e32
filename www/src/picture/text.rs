//! How wide text will be, without asking a browser, and short forms of numbers and names.

/// The width of text in ems, in DejaVu Sans Bold: the widest font that systems fall back on.
pub fn sans_ems(text: &str) -> f32 {
    let ems = |c: char| match c {
        'i' | 'j' | 'l' | 'I' | '.' | ',' | ':' | ' ' | '\'' | '·' => 0.37,
        'f' | 'r' | 't' | '-' | '(' | ')' | '/' => 0.48,
        'm' | 'w' | 'M' | 'W' | '@' | '%' => 1.05,
        'A'..='Z' => 0.8,
        _ if is_wide(c) => 1.05,
        _ => 0.7,
    };
    text.chars().map(ems).sum()
}

pub fn mono_ems(text: &str) -> f32 {
    text.chars()
        .map(|c| if is_wide(c) { 1.05 } else { 0.61 })
        .sum()
}

/// Chinese, Japanese and Korean characters and emoji; what else lies so high is narrower.
fn is_wide(c: char) -> bool {
    c >= '\u{2e80}' || ('\u{1100}'..'\u{1200}').contains(&c)
}

/// At most `most` characters, with an ellipsis for the rest, and no control character: XML has none.
pub fn clipped(text: &str, most: usize) -> String {
    let is_printable = |c: &char| !c.is_control() && !matches!(c, '\u{fffe}' | '\u{ffff}');
    let mut shown = text
        .chars()
        .map(|c| Some(c).filter(is_printable).unwrap_or('\u{fffd}'));
    let mut short: String = shown.by_ref().take(most).collect();
    if shown.next().is_some() {
        short.pop();
        short.push('…');
    }
    short
}

/// A count in at most four characters.
pub fn compact(count: u64) -> String {
    match count {
        0..10_000 => count.to_string(),
        10_000..1_000_000 => format!("{}k", count / 1000),
        1_000_000..1_000_000_000 => format!("{}M", count / 1_000_000),
        _ => format!("{}G", count / 1_000_000_000),
    }
}

/// A moment of the run: `12.3 s`, or `4:05.0` after the first minute.
pub fn moment(ms: u64) -> String {
    let (minutes, seconds, tenths) = (ms / 60_000, ms / 1000 % 60, ms / 100 % 10);
    if minutes == 0 {
        format!("{seconds}.{tenths} s")
    } else {
        format!("{minutes}:{seconds:02}.{tenths}")
    }
}
