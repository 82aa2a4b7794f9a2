//! A chart as SVG. The library escapes every text.

use std::io;

use plotters::{
    coord::Shift,
    element::DashedPathElement,
    prelude::*,
    style::text_anchor::{HPos, Pos, VPos},
};

use super::{Axis, Bar, Chart, MAX_SERIES, Rule, Series, Shape, scale::Scale};

const WIDTH: u32 = 840;
const LINES_HEIGHT: u32 = 270;
const LEGEND_WIDTH: u32 = 200;
const BAR_HEIGHT: u32 = 22;
const FONT: (&str, u32) = ("sans-serif", 16);
const MARKERS_A_LINE: usize = 12;
const GRID: RGBColor = RGBColor(225, 225, 225);
/// Far apart in lightness.
const SHADES: [RGBColor; 3] = [RGBColor(20, 60, 110), RGBColor(140, 180, 220), WHITE];
/// A colour, and the lengths of a dash and a gap. Each also has a marker of its own.
const PENS: [(RGBColor, u32, u32); MAX_SERIES] = [
    (BLACK, 0, 0),
    (RGBColor(0, 100, 180), 8, 4),
    (RGBColor(200, 80, 0), 2, 3),
    (RGBColor(0, 130, 90), 0, 0),
    (RGBColor(160, 70, 140), 8, 4),
    (RGBColor(100, 100, 100), 2, 3),
];

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Plot<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<Scale, Scale>>;
type Drawn<T = ()> = Result<T, DrawingAreaErrorKind<io::Error>>;

impl Chart {
    pub fn to_svg(&self) -> io::Result<String> {
        let mut svg = String::new();
        let height = match &self.shape {
            Shape::Bars { bars, .. } => (bars.len() as u32 * BAR_HEIGHT + 62).max(90),
            Shape::Lines { .. } => LINES_HEIGHT,
        };
        let area = SVGBackend::with_string(&mut svg, (WIDTH, height)).into_drawing_area();
        let drawn = match &self.shape {
            Shape::Bars { axis, parts, bars } => draw_bars(&area, axis, parts, bars),
            Shape::Lines {
                x,
                y,
                series,
                rules,
            } => draw_lines(&area, [x, y], series, rules),
        };
        drawn
            .and_then(|()| area.present())
            .map_err(io::Error::other)?;
        drop(area);
        Ok(svg)
    }
}

/// Cuts out the middle of a long name, since both its ends may tell it from others.
fn shortened(name: &str, most: usize) -> String {
    let letters: Vec<_> = name
        .chars()
        .map(|letter| if letter.is_control() { ' ' } else { letter })
        .collect();
    if letters.len() <= most {
        return letters.into_iter().collect();
    }
    letters[..most / 2]
        .iter()
        .chain(&['…'])
        .chain(&letters[letters.len() + 1 - most / 2..])
        .collect()
}

fn text(words: &str, at: (i32, i32), across: HPos) -> Text<'static, (i32, i32), String> {
    Text::new(
        words.to_owned(),
        at,
        TextStyle::from(FONT).pos(Pos::new(across, VPos::Center)),
    )
}

fn plot<'a, 'b>(area: &'a Area<'b>, x: Scale, y: Scale, label_width: u32) -> Drawn<Plot<'a, 'b>> {
    let titles = [shortened(&x.title, 80), y.title.clone()];
    let mut plot = ChartBuilder::on(area)
        .margin(10)
        .margin_right(24)
        .x_label_area_size(40)
        .y_label_area_size(label_width)
        .build_cartesian_2d(x, y)?;
    let mut mesh = plot.configure_mesh();
    if titles[1].is_empty() {
        mesh.disable_y_mesh();
    }
    mesh.x_desc(&titles[0])
        .y_desc(&titles[1])
        .label_style(FONT)
        .axis_desc_style(FONT)
        .bold_line_style(GRID)
        .draw()?;
    Ok(plot)
}

fn draw_bars(area: &Area, axis: &Axis, parts: &[&str], bars: &[Bar]) -> Drawn {
    let (left, legend) = area.split_horizontally(
        WIDTH
            - if parts.is_empty() {
                0
            } else {
                LEGEND_WIDTH / 2
            },
    );
    let totals = bars.iter().map(|bar| bar.lengths.iter().sum());
    let rows = Scale::rows(bars.iter().map(|bar| shortened(&bar.label, 32)));
    let plot = plot(&left, axis.fit(totals, 0.3), rows, 230)?;
    let swatch = |corners: [(i32, i32); 2], shade: usize| {
        area.draw(&Rectangle::new(
            corners,
            SHADES[shade % SHADES.len()].filled(),
        ))?;
        area.draw(&Rectangle::new(corners, BLACK))
    };
    for (row, bar) in bars.iter().enumerate() {
        let (mut reached, at) = (0.0, |length: f64, down: f64| {
            plot.backend_coord(&(length, row as f64 + down))
        });
        for (part, length) in bar
            .lengths
            .iter()
            .enumerate()
            .filter(|&(_, &length)| axis.can_show(length))
        {
            swatch(
                [at(reached, -0.33), at(reached + length, 0.33)],
                bar.shade + part,
            )?;
            reached += length;
        }
        let (x, y) = at(reached, 0.0);
        area.draw(&text(&bar.figure, (x + 6, y), HPos::Left))?;
    }
    let (x, _) = legend.get_base_pixel();
    for (part, name) in parts.iter().enumerate() {
        let y = 18 + 20 * part as i32;
        swatch([(x, y - 6), (x + 18, y + 6)], part)?;
        area.draw(&text(name, (x + 24, y), HPos::Left))?;
    }
    Ok(())
}

fn draw_lines(area: &Area, [x, y]: [&Axis; 2], series: &[Series], rules: &[Rule]) -> Drawn {
    let (left, legend) = area.split_horizontally(WIDTH - LEGEND_WIDTH);
    let along = |side: usize| {
        series
            .iter()
            .flat_map(|one| &one.points)
            .map(move |point| point[side])
    };
    let levels = rules.iter().filter_map(|rule| {
        if let Rule::AtY(_, level) = rule {
            Some(*level)
        } else {
            None
        }
    });
    let x = x.fit(along(0), 0.0);
    let y = y.fit(along(1).chain(levels), 0.12);
    let across = x.span.clone();
    let up = y.span.clone();
    let plot = plot(&left, x, y, 84)?;
    for rule in rules {
        let (name, ends) = match *rule {
            Rule::AtX(_, at) if !(across.start..=across.end).contains(&at) => continue,
            Rule::AtX(name, at) => (name, [(at, up.end), (at, up.start)]),
            Rule::AtY(name, at) => (name, [(across.start, at), (across.end, at)]),
        };
        let ends = ends.map(|end| plot.backend_coord(&end));
        area.draw(&DashedPathElement::new(ends, 3, 3, BLACK))?;
        area.draw(&text(
            name,
            (
                ends[0].0 + 5,
                ends[0].1 + if ends[0].1 == ends[1].1 { -9 } else { 6 },
            ),
            HPos::Left,
        ))?;
    }
    for (pen, one) in series.iter().enumerate() {
        let mut pixels: Vec<_> = one
            .points
            .iter()
            .map(|&[x, y]| plot.backend_coord(&(x, y)))
            .collect();
        pixels.dedup();
        // Each line's markers start further on, so that lines which coincide can still be told apart.
        let step = pixels.len().div_ceil(MARKERS_A_LINE);
        line(
            area,
            &pixels,
            pixels.iter().skip(pen * step / series.len()).step_by(step),
            pen,
        )?;
        let x = legend.get_base_pixel().0;
        let y = 18 + 22 * pen as i32;
        line(area, &[(x - 8, y), (x + 28, y)], [(x + 10, y)].iter(), pen)?;
        area.draw(&text(&shortened(&one.name, 24), (x + 34, y), HPos::Left))?;
    }
    Ok(())
}

fn line<'a>(
    area: &Area,
    pixels: &[(i32, i32)],
    markers: impl Iterator<Item = &'a (i32, i32)>,
    pen: usize,
) -> Drawn {
    let (colour, dash, gap) = PENS[pen];
    match dash {
        0 => area.draw(&PathElement::new(pixels, colour.stroke_width(2)))?,
        _ => area.draw(&DashedPathElement::new(
            pixels.to_vec(),
            dash,
            gap,
            colour.stroke_width(2),
        ))?,
    }
    for &(x, y) in markers {
        let square = [(x - 4, y - 4), (x + 4, y + 4)];
        match pen {
            0 => area.draw(&Circle::new((x, y), 3, colour.filled())),
            1 => area.draw(&Rectangle::new(square, colour)),
            2 => area.draw(&TriangleMarker::new((x, y), 5, colour)),
            3 => area.draw(&Cross::new((x, y), 4, colour.stroke_width(2))),
            4 => area.draw(&Circle::new((x, y), 5, colour)),
            _ => area.draw(&Rectangle::new(square, colour.filled())),
        }?;
    }
    Ok(())
}
