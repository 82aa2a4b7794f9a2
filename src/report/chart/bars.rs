//! Bars, each between its whole name and its figure.

use maud::{Markup, html};

use super::Bar;

const SHADES: usize = 3;
/// Beside an endless bar, the longest of the others takes this share of the width.
const FINITE_SHARE: f64 = 0.7;

pub(super) fn draw(parts: &[&str], bars: &[Bar]) -> Markup {
    let totals = || bars.iter().map(|bar| bar.lengths.iter().sum::<f64>());
    let finite = totals().filter(|total| total.is_finite());
    let mut full_width = finite.fold(f64::MIN_POSITIVE, f64::max);
    if totals().any(f64::is_infinite) {
        full_width /= FINITE_SHARE;
    }
    html! {
        @if !parts.is_empty() {
            ul.legend {
                @for (place, name) in parts.iter().enumerate() {
                    li { span class=(format!("swatch shade{}", place % SHADES)) {} (name) }
                }
            }
        }
        div.bars {
            @for bar in bars {
                span.name { (bar.label) }
                span.track { (pieces(bar, full_width)) }
                span.amount { (bar.figure) }
            }
        }
    }
}

fn pieces(bar: &Bar, full_width: f64) -> Markup {
    if bar.lengths.iter().any(|length| length.is_infinite()) {
        return html! { span.endless {} };
    }
    html! {
        @for (part, length) in bar.lengths.iter().enumerate() {
            @if *length > 0.0 {
                span class=(format!("shade{}", (bar.shade + part) % SHADES))
                    style=(format!("width:{:.2}%", 100.0 * length / full_width)) {}
            }
        }
    }
}
