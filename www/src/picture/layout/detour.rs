//! Finds a path of level and upright stretches around boxes: A* on the grid of their margins.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::EdgeKind;
use crate::picture::geometry::{Line, Point, Rect, point};

/// No line comes nearer to a box than this.
const CLEARANCE: f32 = 8.0;
/// A turn costs as much as this much length.
const TURN_COST: i32 = 60;
/// Crossing another line, or running along it for a stretch, costs as much as this much length.
const CROSSING_COST: i32 = 1600;
/// How far beyond its two ends a path looks for a way round.
const SEARCH_MARGIN: f32 = 220.0;
/// Grid points for a whole picture. Past it, a path is a plain elbow: the tab must not freeze.
const BUDGET: usize = 1_500_000;

/// Lines of one kind to one node may run together.
pub(super) type Bundle = (usize, EdgeKind);

pub(super) struct Detours {
    obstacles: Vec<Rect>,
    drawn: Vec<(Bundle, Line)>,
    budget: usize,
}

impl Detours {
    pub(super) fn new(obstacles: Vec<Rect>) -> Self {
        Self {
            obstacles,
            drawn: Vec::new(),
            budget: BUDGET,
        }
    }

    pub(super) fn is_blocked(&self, line: &Line) -> bool {
        let bounds = line.bounds();
        let crosses = |rect: &Rect| rect.overlaps(bounds) && line.crosses(rect.grown(-0.5));
        self.obstacles.iter().any(crosses)
    }

    /// Later paths keep clear of this line where they can.
    pub(super) fn avoid(&mut self, bundle: Bundle, line: &Line) {
        self.drawn.push((bundle, line.clone()));
    }

    /// The corners from `start` to `end`, both included.
    pub(super) fn find(&mut self, start: Point, end: Point, bundle: Bundle) -> Vec<Point> {
        self.search(start, end, bundle).unwrap_or_else(|| {
            let x = (start.x + end.x) / 2.0;
            vec![start, point(x, start.y), point(x, end.y), end]
        })
    }

    fn search(&mut self, start: Point, end: Point, bundle: Bundle) -> Option<Vec<Point>> {
        let lane = 18.0 + 6.0 * (bundle.0 % 3) as f32;
        self.budget = self.budget.checked_sub(self.obstacles.len() / 8)?;
        let region = Rect::spanning(start, end).grown(SEARCH_MARGIN);
        let near: Vec<Rect> = self
            .obstacles
            .iter()
            .copied()
            // A way round other lines may lead anywhere.
            .filter(|rect| rect.overlaps(region) || !self.drawn.is_empty())
            .collect();
        let lines = |turn: fn(Rect) -> Rect| {
            let ends = turn(Rect::spanning(start, end));
            let margins = near
                .iter()
                .map(|&rect| turn(rect).grown(lane))
                .chain([ends]);
            let mut lines: Vec<i32> = margins
                .flat_map(|r| [r.x, r.right()])
                .map(|x| x.round() as i32)
                .collect();
            lines.sort_unstable();
            lines.dedup();
            lines
        };
        let (xs, ys) = (lines(|rect| rect), lines(Rect::transposed));
        let width = xs.len();
        self.budget = self.budget.checked_sub(width * ys.len())?;
        let before =
            |lines: &[i32], value: f32| lines.partition_point(|&line| (line as f32) < value);

        // Every box has a grid line on each side, but may have none through it: so stretches are
        // blocked, not points. Each point owns the stretch to its right and the one below it.
        let stretches_in = |rects: &mut dyn Iterator<Item = Rect>| {
            let mut is_in = vec![[false; 2]; width * ys.len()];
            for rect in rects {
                let (left, right) = (before(&xs, rect.x), before(&xs, rect.right()));
                let (top, bottom) = (before(&ys, rect.y), before(&ys, rect.bottom()));
                for row in top.saturating_sub(1)..bottom {
                    for column in left.saturating_sub(1)..right {
                        is_in[row * width + column][0] |= row >= top;
                        is_in[row * width + column][1] |= column >= left;
                    }
                }
            }
            is_in
        };
        let blocked = stretches_in(&mut near.iter().map(|rect| rect.grown(CLEARANCE)));
        let others = self.drawn.iter().filter(|(other, _)| *other != bundle);
        let pieces = others.flat_map(|(_, line)| line.points.windows(2));
        let crossed = stretches_in(&mut pieces.map(|p| Rect::spanning(p[0], p[1]).grown(2.0)));

        let cell_of = |p: Point| before(&ys, p.y - 0.51) * width + before(&xs, p.x - 0.51);
        let apart = |a: usize, b: usize| {
            (xs[a % width] - xs[b % width]).abs() + (ys[a / width] - ys[b / width]).abs()
        };
        let (first, last) = (cell_of(start), cell_of(end));
        // A state is a cell and the axis it was reached along; each keeps its cost and the state before.
        let mut best = vec![(i32::MAX, usize::MAX); blocked.len() * 2];
        let mut open = BinaryHeap::new();
        for state in [first * 2, first * 2 + 1] {
            best[state].0 = 0;
            open.push(Reverse((0, state)));
        }
        let mut state = loop {
            let Reverse((_, state)) = open.pop()?;
            let cell = state / 2;
            if cell == last {
                break state;
            }
            let (column, row) = (cell % width, cell / width);
            let steps = [
                (column > 0).then(|| (cell - 1, 0)),
                (column + 1 < width).then_some((cell + 1, 0)),
                (row > 0).then(|| (cell - width, 1)),
                (row + 1 < ys.len()).then_some((cell + width, 1)),
            ];
            for (next, axis) in steps.into_iter().flatten() {
                let turn = if axis == state % 2 { 0 } else { TURN_COST };
                let crossing = i32::from(crossed[cell.min(next)][axis]) * CROSSING_COST;
                let cost = best[state].0 + apart(cell, next) + turn + crossing;
                if !blocked[cell.min(next)][axis] && cost < best[next * 2 + axis].0 {
                    best[next * 2 + axis] = (cost, state);
                    open.push(Reverse((cost + apart(next, last), next * 2 + axis)));
                }
            }
        };

        let place = |cell: usize| point(xs[cell % width] as f32, ys[cell / width] as f32);
        let mut corners = vec![place(last)];
        while best[state].1 != usize::MAX {
            let earlier = best[state].1;
            if earlier % 2 != state % 2 || earlier / 2 == first {
                corners.push(place(earlier / 2));
            }
            state = earlier;
        }
        corners.reverse();
        Some(corners)
    }
}
