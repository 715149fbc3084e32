//! Finds a path of level and upright stretches around boxes: A* on the grid of their margins.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::picture::geometry::{Line, Point, Rect, point};

/// No line comes nearer to a box than this.
const CLEARANCE: f32 = 8.0;
/// A turn costs as much as this much length.
const TURN_COST: i32 = 60;
/// How far beyond its two ends a path looks for a way round.
const SEARCH_MARGIN: f32 = 220.0;
/// Grid points for a whole picture. Past it, a path is a plain elbow: the tab must not freeze.
const BUDGET: usize = 1_500_000;

pub(super) struct Detours {
    obstacles: Vec<Rect>,
    budget: usize,
}

impl Detours {
    pub(super) fn new(obstacles: Vec<Rect>) -> Self {
        Self {
            obstacles,
            budget: BUDGET,
        }
    }

    pub(super) fn is_blocked(&self, line: &Line) -> bool {
        let bounds = line.bounds();
        let crosses = |rect: &Rect| rect.overlaps(bounds) && line.crosses(rect.grown(-0.5));
        self.obstacles.iter().any(crosses)
    }

    /// The corners from `start` to `end`, both included. Paths to one `target` share a lane.
    pub(super) fn find(&mut self, start: Point, end: Point, target: usize) -> Vec<Point> {
        let lane = 18.0 + 6.0 * (target % 3) as f32;
        self.search(start, end, lane).unwrap_or_else(|| {
            let x = (start.x + end.x) / 2.0;
            vec![start, point(x, start.y), point(x, end.y), end]
        })
    }

    fn search(&mut self, start: Point, end: Point, lane: f32) -> Option<Vec<Point>> {
        self.budget = self.budget.checked_sub(self.obstacles.len() / 8)?;
        let region = Rect::spanning(start, end).grown(SEARCH_MARGIN);
        let near: Vec<Rect> = self
            .obstacles
            .iter()
            .copied()
            .filter(|rect| rect.overlaps(region))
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
        let mut blocked = vec![[false; 2]; width * ys.len()];
        for rect in near.iter().map(|rect| rect.grown(CLEARANCE)) {
            let (left, right) = (before(&xs, rect.x), before(&xs, rect.right()));
            let (top, bottom) = (before(&ys, rect.y), before(&ys, rect.bottom()));
            for row in top - 1..bottom {
                for column in left - 1..right {
                    blocked[row * width + column][0] |= row >= top;
                    blocked[row * width + column][1] |= column >= left;
                }
            }
        }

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
                let cost = best[state].0 + apart(cell, next) + turn;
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
