//! Lines on two axes.

use maud::{Markup, html};

use super::{Axis, MAX_SERIES, Rule, Series, scale::Scale};

/// The plot's own units, across and down.
const SIDE: f64 = 1000.0;
/// With an endless figure, the scale ends this far up, and the endless one is drawn at the top.
const FINITE_SHARE: f64 = 0.8;
const HEADROOM: f64 = 0.16;
/// A line with more points than this has no dots.
const MAX_DOTS: usize = 24;
/// A colour and its dashes.
const PENS: [(&str, &str); MAX_SERIES] = [
    ("#000", "none"),
    ("#0064b4", "8 4"),
    ("#c85000", "2 3"),
    ("#00825a", "12 3 2 3"),
    ("#a0468c", "4 4"),
    ("#646464", "16 5"),
];

struct Plot {
    x: Scale,
    y: Scale,
    has_endless: bool,
}

pub(super) fn draw(caption: &str, [x, y]: [&Axis; 2], series: &[Series], rules: &[Rule]) -> Markup {
    let points = || series.iter().flat_map(|one| &one.points);
    let levels = rules.iter().filter_map(|rule| match rule {
        Rule::AtY(_, level) => Some(*level),
        Rule::AtX(..) => None,
    });
    let plot = Plot {
        x: x.fit(points().map(|point| point[0]), 0.0),
        y: y.fit(points().map(|point| point[1]).chain(levels), HEADROOM),
        has_endless: points().any(|point| point[1].is_infinite()),
    };
    html! {
        ul.legend {
            @for (pen, one) in series.iter().enumerate() {
                li { svg width="30" height="10" { (stroke(pen, "M0 5H30")) } (one.name) }
            }
        }
        div.axis { (plot.y.title()) }
        div.plot role="img" aria-label=(caption) {
            svg viewBox=(format!("0 0 {SIDE} {SIDE}")) preserveAspectRatio="none" {
                path.grid d=(plot.grid()) {}
                @for (pen, one) in series.iter().enumerate() {
                    (stroke(pen, &plot.path(&one.points)))
                    @if one.points.len() <= MAX_DOTS {
                        path.dots stroke=(PENS[pen].0) d=(plot.dots(&one.points)) {}
                    }
                }
            }
            (plot.labels())
            @for rule in rules { (plot.rule(rule)) }
        }
        div.axis.across { (plot.x.title()) }
    }
}

fn stroke(pen: usize, path: &str) -> Markup {
    let (colour, dashes) = PENS[pen];
    html! { path.line stroke=(colour) stroke-dasharray=(dashes) d=(path) {} }
}

fn percent(share: f64) -> String {
    format!("{:.2}%", 100.0 * share)
}

impl Plot {
    /// From 0 at the bottom to 1 at the top.
    fn height_of(&self, value: f64) -> f64 {
        if value.is_infinite() {
            1.0
        } else if self.has_endless {
            self.y.share_of(value) * FINITE_SHARE
        } else {
            self.y.share_of(value)
        }
    }

    fn place(&self, [x, y]: [f64; 2]) -> [i32; 2] {
        let across = self.x.share_of(x) * SIDE;
        let down = (1.0 - self.height_of(y)) * SIDE;
        [across.round() as i32, down.round() as i32]
    }

    /// Of the points that fall on one place across, it keeps the first, the last and both extremes.
    fn path(&self, points: &[[f64; 2]]) -> String {
        let places: Vec<_> = points.iter().map(|&point| self.place(point)).collect();
        let mut kept = Vec::new();
        for column in places.chunk_by(|a, b| a[0] == b[0]) {
            kept.extend(column.first());
            kept.extend(column.iter().min_by_key(|place| place[1]));
            kept.extend(column.iter().max_by_key(|place| place[1]));
            kept.extend(column.last());
        }
        kept.dedup();
        let steps: Vec<_> = kept
            .iter()
            .map(|[x, y]: &[i32; 2]| format!("{x} {y}"))
            .collect();
        format!("M{}", steps.join("L"))
    }

    fn dots(&self, points: &[[f64; 2]]) -> String {
        let places = points.iter().map(|&point| self.place(point));
        places.map(|[x, y]| format!("M{x} {y}h0.01")).collect()
    }

    fn grid(&self) -> String {
        let mut path = String::new();
        for (at, _) in self.x.ticks() {
            path += &format!("M{:.0} 0V{SIDE}", self.x.share_of(*at) * SIDE);
        }
        for (at, _) in self.y.ticks() {
            path += &format!("M0 {:.0}H{SIDE}", (1.0 - self.height_of(*at)) * SIDE);
        }
        path
    }

    fn labels(&self) -> Markup {
        let each = percent(1.0 / self.x.ticks().len().max(4) as f64);
        html! {
            @for (at, label) in self.x.ticks() {
                span.x style=(format!("left:{};width:{each}", percent(self.x.share_of(*at)))) { (label) }
            }
            @for (at, label) in self.y.ticks() {
                span.y style=(format!("bottom:{}", percent(self.height_of(*at)))) { (label) }
            }
            @if self.has_endless {
                span.beyond {}
                span.y style="bottom:100%" { b { "endless" } }
            }
        }
    }

    /// Its name goes on the side that has more room.
    fn rule(&self, rule: &Rule) -> Markup {
        match *rule {
            Rule::AtX(_, at) if !self.x.contains(at) => html! {},
            Rule::AtX(name, at) => {
                let share = self.x.share_of(at);
                html! {
                    @if share > 0.5 {
                        span.rule.before style=(format!("right:{}", percent(1.0 - share))) { (name) }
                    } @else {
                        span.rule.after style=(format!("left:{}", percent(share))) { (name) }
                    }
                }
            }
            Rule::AtY(name, at) => html! {
                span.rule.level style=(format!("bottom:{}", percent(self.height_of(at)))) { (name) }
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{super::Unit, *};

    #[test]
    fn one_peak_and_one_dip_among_many_points_are_drawn() {
        let mut points: Vec<_> = (0..100_000).map(|at| [f64::from(at), 50.0]).collect();
        points[33_333][1] = 100.0;
        points[77_777][1] = 0.0;
        let fit = |side: usize| {
            Axis::new("", Unit::Plain).fit(points.iter().map(|point| point[side]), 0.0)
        };
        let plot = Plot {
            x: fit(0),
            y: fit(1),
            has_endless: false,
        };
        let path = plot.path(&points);
        assert!(path.contains("L333 0L") && path.contains("L778 1000L"));
        assert!(path.len() < 12_000);
    }
}
