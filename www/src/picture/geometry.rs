//! Points, boxes and the lines that dots travel along, in the picture's own units.

use std::fmt::{self, Write};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Point {
    pub x: f32,
    pub y: f32,
}

pub const fn point(x: f32, y: f32) -> Point {
    Point { x, y }
}

impl Point {
    pub fn shifted(self, dx: f32, dy: f32) -> Self {
        point(self.x + dx, self.y + dy)
    }

    pub fn toward(self, other: Self, share: f32) -> Self {
        self.shifted((other.x - self.x) * share, (other.y - self.y) * share)
    }

    pub fn distance(self, other: Self) -> f32 {
        let (dx, dy) = (other.x - self.x, other.y - self.y);
        (dx * dx + dy * dy).sqrt()
    }

    pub fn transposed(self) -> Self {
        point(self.y, self.x)
    }

    pub fn translate(self) -> String {
        format!("translate({self})")
    }
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", Decimal(self.x), Decimal(self.y))
    }
}

/// Prints to three places at most, without the standard library's large float formatter.
#[derive(Clone, Copy)]
pub struct Decimal(pub f32);

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let thousandths = (self.0 * 1000.0).round() as i64;
        let sign = if thousandths < 0 { "-" } else { "" };
        let (whole, part) = (thousandths.abs() / 1000, thousandths.abs() % 1000);
        match part {
            0 => write!(f, "{sign}{whole}"),
            _ if part % 100 == 0 => write!(f, "{sign}{whole}.{}", part / 100),
            _ if part % 10 == 0 => write!(f, "{sign}{whole}.{:02}", part / 10),
            _ => write!(f, "{sign}{whole}.{part:03}"),
        }
    }
}

/// A number as an attribute's value.
pub fn number(value: f32) -> String {
    Decimal(value).to_string()
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rect {
    pub x: f32,
    pub y: f32,
    pub width: f32,
    pub height: f32,
}

impl Rect {
    pub fn new(corner: Point, size: Point) -> Self {
        Self {
            x: corner.x,
            y: corner.y,
            width: size.x,
            height: size.y,
        }
    }

    pub fn around(center: Point, size: Point) -> Self {
        Self::new(center.shifted(-size.x / 2.0, -size.y / 2.0), size)
    }

    pub fn spanning(a: Point, b: Point) -> Self {
        let size = point((a.x - b.x).abs(), (a.y - b.y).abs());
        Self::new(point(a.x.min(b.x), a.y.min(b.y)), size)
    }

    pub fn corner(self) -> Point {
        point(self.x, self.y)
    }

    pub fn size(self) -> Point {
        point(self.width, self.height)
    }

    pub fn right(self) -> f32 {
        self.x + self.width
    }

    pub fn bottom(self) -> f32 {
        self.y + self.height
    }

    /// The point at these shares of the width and the height.
    pub fn at(self, across: f32, down: f32) -> Point {
        point(self.x + self.width * across, self.y + self.height * down)
    }

    pub fn center(self) -> Point {
        self.at(0.5, 0.5)
    }

    pub fn grown(self, margin: f32) -> Self {
        Self::around(
            self.center(),
            self.size().shifted(2.0 * margin, 2.0 * margin),
        )
    }

    pub fn union(self, other: Self) -> Self {
        Self::spanning(
            point(self.x.min(other.x), self.y.min(other.y)),
            point(
                self.right().max(other.right()),
                self.bottom().max(other.bottom()),
            ),
        )
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.x < other.right()
            && other.x < self.right()
            && self.y < other.bottom()
            && other.y < self.bottom()
    }

    pub fn contains(self, p: Point) -> bool {
        self.overlaps(Self::spanning(p, p))
    }

    pub fn transposed(self) -> Self {
        Self::new(self.corner().transposed(), self.size().transposed())
    }
}

/// A line through its points. Curves are flattened, so that drawing, travel and collisions agree.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Line {
    pub points: Vec<Point>,
}

impl Line {
    pub fn starting_at(start: Point) -> Self {
        Self {
            points: vec![start],
        }
    }

    pub fn end(&self) -> Point {
        self.points.last().copied().unwrap_or_default()
    }

    /// Continues to `to`, leaving and arriving level.
    pub fn sweep_to(&mut self, to: Point) {
        let from = self.end();
        if (from.y - to.y).abs() < 0.5 {
            return self.points.push(to);
        }
        let pull = (to.x - from.x) / 2.0;
        self.curve_to(from.shifted(pull, 0.0), to.shifted(-pull, 0.0), to, 24);
    }

    pub fn curve_to(&mut self, first: Point, second: Point, to: Point, pieces: u8) {
        let from = self.end();
        self.points.extend((1..=pieces).map(|piece| {
            let t = f32::from(piece) / f32::from(pieces);
            let middle = first.toward(second, t);
            let early = from.toward(first, t).toward(middle, t);
            early.toward(middle.toward(second.toward(to, t), t), t)
        }));
    }

    /// Continues through `corners`, rounding each but the last.
    pub fn turn_through(&mut self, corners: &[Point], radius: f32) {
        for pair in corners.windows(2) {
            let (before, corner, after) = (self.end(), pair[0], pair[1]);
            let (back, ahead) = (corner.distance(before), corner.distance(after));
            let radius = radius.min(back).min(ahead / 2.0);
            if radius > 0.1 {
                let enter = corner.toward(before, radius / back);
                let leave = corner.toward(after, radius / ahead);
                self.points.push(enter);
                self.curve_to(
                    enter.toward(corner, 0.55),
                    leave.toward(corner, 0.55),
                    leave,
                    6,
                );
            }
        }
        self.points.extend(corners.last());
    }

    /// The point at this share of the length.
    pub fn at(&self, share: f32) -> Point {
        let pieces = || {
            self.points
                .windows(2)
                .map(|p| (p[0], p[1], p[0].distance(p[1])))
        };
        let mut left = share * pieces().map(|(_, _, length)| length).sum::<f32>();
        for (from, to, length) in pieces() {
            if left < length {
                return from.toward(to, left / length);
            }
            left -= length;
        }
        self.end()
    }

    pub fn shorten(&mut self, mut length: f32) {
        while let [.., before, last] = self.points[..] {
            self.points.pop();
            if before.distance(last) > length {
                return self
                    .points
                    .push(last.toward(before, length / before.distance(last)));
            }
            length -= before.distance(last);
        }
    }

    pub fn bounds(&self) -> Rect {
        let start = Rect::spanning(self.end(), self.end());
        self.points
            .iter()
            .fold(start, |all, &p| all.union(Rect::spanning(p, p)))
    }

    pub fn crosses(&self, rect: Rect) -> bool {
        self.points
            .windows(2)
            .any(|p| Rect::spanning(p[0], p[1]).overlaps(rect))
    }

    pub fn path_data(&self) -> String {
        let mut data = String::new();
        for p in &self.points {
            let command = if data.is_empty() { 'M' } else { 'L' };
            write!(data, "{command}{p}").ok();
        }
        data
    }

    /// An arrowhead at the end.
    pub fn arrow_data(&self) -> String {
        let tip = self.end();
        let Some(&back) = self.points.iter().rev().find(|p| p.distance(tip) > 3.0) else {
            return String::new();
        };
        let base = tip.toward(back, 9.0 / tip.distance(back));
        let (dx, dy) = ((tip.y - base.y) / 2.0, (base.x - tip.x) / 2.0);
        format!(
            "M{tip}L{}L{}z",
            base.shifted(dx, dy),
            base.shifted(-dx, -dy)
        )
    }
}
