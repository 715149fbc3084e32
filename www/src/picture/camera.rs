//! Pan, zoom and fit: the map between the picture's units and the screen's pixels.

use super::geometry::{Decimal, Point, Rect, point};

const MIN_SCALE: f32 = 0.01;
const MAX_SCALE: f32 = 4.0;
const MARGIN: f32 = 26.0;
/// Below the first scale names cannot be read, and at the second they can.
const ILLEGIBLE: f32 = 0.3;
const LEGIBLE: f32 = 0.7;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Camera {
    offset: Point,
    pub scale: f32,
}

impl Camera {
    /// Shows all of `bounds`, centred, and no larger than suits a screen of this size.
    pub fn fitting(bounds: Rect, screen: Point) -> Self {
        let bounds = bounds.grown(MARGIN);
        let largest = (screen.x / 1050.0).max(1.1);
        let fits = (screen.x / bounds.width).min(screen.y / bounds.height);
        let scale = fits.min(largest).clamp(MIN_SCALE, MAX_SCALE);
        let center = bounds.center();
        Self {
            offset: point(
                screen.x / 2.0 - center.x * scale,
                screen.y / 2.0 - center.y * scale,
            ),
            scale,
        }
    }

    /// Shows the beginning of a picture so long and thin that, whole, it would be an illegible strip.
    pub fn on_beginning(bounds: Rect, screen: Point) -> Option<Self> {
        let whole = Self::fitting(bounds, screen).scale;
        let bounds = bounds.grown(MARGIN);
        let scale = (screen.x / bounds.width)
            .max(screen.y / bounds.height)
            .min(LEGIBLE);
        let offset = |start: f32, length: f32, room: f32| {
            (room - length * scale).max(0.0) / 2.0 - start * scale
        };
        (whole < ILLEGIBLE && scale > 2.0 * whole).then(|| Self {
            offset: point(
                offset(bounds.x, bounds.width, screen.x),
                offset(bounds.y, bounds.height, screen.y),
            ),
            scale,
        })
    }

    /// The same view with `rect` in its middle, if `rect` is out of sight.
    pub fn turned_to(self, rect: Rect, screen: Point) -> Option<Self> {
        let visible = Rect::spanning(self.to_picture(Point::default()), self.to_picture(screen));
        let (from, to) = (visible.center(), rect.center());
        (!visible.overlaps(rect)).then(|| Self {
            offset: self
                .offset
                .shifted((from.x - to.x) * self.scale, (from.y - to.y) * self.scale),
            ..self
        })
    }

    pub fn to_picture(self, pixel: Point) -> Point {
        point(
            (pixel.x - self.offset.x) / self.scale,
            (pixel.y - self.offset.y) / self.scale,
        )
    }

    /// Scales by `factor`, and moves what was at pixel `from` to pixel `to`.
    pub fn moved(self, from: Point, to: Point, factor: f32) -> Self {
        let held = self.to_picture(from);
        let scale = (self.scale * factor).clamp(MIN_SCALE, MAX_SCALE);
        Self {
            offset: to.shifted(-held.x * scale, -held.y * scale),
            scale,
        }
    }

    pub fn transform(self) -> String {
        format!("translate({}) scale({})", self.offset, Decimal(self.scale))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fitting_shows_everything() {
        let (bounds, screen) = (
            Rect::new(point(-300.0, 40.0), point(4000.0, 900.0)),
            point(390.0, 600.0),
        );
        let camera = Camera::fitting(bounds, screen);
        let visible = Rect::spanning(
            camera.to_picture(Point::default()),
            camera.to_picture(screen),
        );
        assert!(visible.contains(bounds.corner()) && visible.contains(bounds.at(1.0, 1.0)));
    }

    #[test]
    fn zooming_keeps_the_point_under_the_pointer() {
        let camera = Camera::fitting(
            Rect::new(Point::default(), point(900.0, 400.0)),
            point(1200.0, 700.0),
        );
        let pointer = point(321.0, 123.0);
        let zoomed = camera.moved(pointer, pointer, 1.7);
        assert!(zoomed.scale > camera.scale);
        assert!(
            zoomed
                .to_picture(pointer)
                .distance(camera.to_picture(pointer))
                < 0.01
        );
    }
}
