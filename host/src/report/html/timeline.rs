//! Draws an address's history: a lane for each object, and a bar for each of its periods.

use std::collections::BTreeMap;
use std::io::{self, Write};

use podsane_engine::contract::UnixTime;

use super::page::text;
use crate::report::answer::Period;
use crate::report::model::rfc3339;

/// In percent of a lane. A period that is open at one end runs on into this.
const MARGIN: f64 = 6.0;
/// A fault of one second must show in a history of days.
const NARROWEST_BAR: f64 = 0.6;
const STEPS_OF_AXIS: i32 = 4;

const LEGEND: [(&str, &str); 5] = [
    ("holder", "holds the address"),
    ("other", "terminating, or on the host network"),
    ("publisher", "publishes it"),
    (
        "faulty",
        "points at a pod that it does not mean, or is a second holder",
    ),
    ("holder approximate", "approximate"),
];

struct Axis {
    first: UnixTime,
    last: UnixTime,
}

impl Axis {
    /// In percent of a lane. Times come from a guest, and may be any number.
    fn place(&self, time: UnixTime) -> f64 {
        let share =
            (time as f64 - self.first as f64) / (self.last as f64 - self.first as f64).max(1.0);
        MARGIN + share * (100.0 - 2.0 * MARGIN)
    }

    fn ticks(&self) -> Vec<UnixTime> {
        let length = self.last as f64 - self.first as f64;
        let tick = |step| {
            self.first
                .saturating_add((length * f64::from(step) / f64::from(STEPS_OF_AXIS)) as i64)
        };
        let mut ticks: Vec<_> = (0..=STEPS_OF_AXIS).map(tick).collect();
        ticks.dedup();
        ticks
    }
}

pub fn draw(periods: &[Period], out: &mut dyn Write) -> io::Result<()> {
    let times = || {
        periods
            .iter()
            .flat_map(|period| [period.from, period.until])
            .flatten()
    };
    let (Some(first), Some(last)) = (times().min(), times().max()) else {
        return Ok(());
    };
    let axis = Axis { first, last };
    let line = |&time| {
        format!(
            r#"<line x1="{0:.2}%" x2="{0:.2}%" y1="-15%" y2="115%"/>"#,
            axis.place(time)
        )
    };
    let grid: String = axis.ticks().iter().map(line).collect();

    writeln!(out, "<figure class=\"card timeline\">")?;
    for lane in lanes(periods) {
        write!(
            out,
            "<span>{}</span> <svg role=\"img\">{grid}",
            text(&lane[0].part.object)
        )?;
        lane.iter()
            .try_for_each(|period| draw_bar(period, &axis, out))?;
        writeln!(out, "</svg>")?;
    }
    draw_labels(&axis, out)?;
    write!(out, "<figcaption class=\"legend\">")?;
    for (class, meaning) in LEGEND {
        write!(
            out,
            r#"<span><svg><rect class="{class}" width="100%" height="100%"/></svg> {meaning}</span>"#
        )?;
    }
    writeln!(out, "</figcaption>\n</figure>")
}

/// Publishers come last, and in each lane the faulty bars are drawn on top.
fn lanes(periods: &[Period]) -> Vec<Vec<&Period>> {
    let (mut lanes, mut positions) = (Vec::<Vec<&Period>>::new(), BTreeMap::new());
    for period in periods {
        let position = *positions.entry(&period.part.object).or_insert(lanes.len());
        lanes.resize_with(lanes.len().max(position + 1), Vec::new);
        lanes[position].push(period);
    }
    lanes
        .iter_mut()
        .for_each(|lane| lane.sort_by_key(|period| period.faulty));
    lanes.sort_by_key(|lane| lane[0].part.role == "publisher");
    lanes
}

fn draw_bar(period: &Period, axis: &Axis, out: &mut dyn Write) -> io::Result<()> {
    let class = match &*period.part.role {
        _ if period.faulty => "faulty",
        role @ ("holder" | "publisher") => role,
        _ => "other",
    };
    let approximate = if period.approximate {
        " approximate"
    } else {
        ""
    };
    let left = period.from.map_or(0.0, |time| axis.place(time));
    let width = (period.until.map_or(100.0, |time| axis.place(time)) - left).max(NARROWEST_BAR);
    write!(
        out,
        r#"<rect class="{class}{approximate}" x="{left:.2}%" width="{width:.2}%" height="100%" rx="3">"#
    )?;
    write!(
        out,
        "<title>{}: {}</title></rect>",
        text(period.when()),
        text(period.what())
    )
}

/// Within one day the date stands once, before the axis.
fn draw_labels(axis: &Axis, out: &mut dyn Write) -> io::Result<()> {
    let day_and_time = |time| {
        let time = rfc3339(time).unwrap_or_default();
        time.trim_end_matches('Z')
            .split_once('T')
            .map(|(day, time)| (day.to_owned(), time.to_owned()))
            .unwrap_or_default()
    };
    let day = Some(day_and_time(axis.first).0).filter(|day| *day == day_and_time(axis.last).0);
    write!(
        out,
        "<small>{} UTC</small> <svg>",
        day.as_deref().unwrap_or_default()
    )?;
    for tick in axis.ticks() {
        let (own_day, time) = day_and_time(tick);
        let label = if day.is_some() {
            time
        } else {
            format!("{own_day} {time}")
        };
        let class = if tick == axis.first || tick == axis.last {
            "end"
        } else {
            "between"
        };
        write!(
            out,
            r#"<text class="{class}" x="{:.2}%" y="75%" text-anchor="middle">{label}</text>"#,
            axis.place(tick)
        )?;
    }
    writeln!(out, "</svg>")
}
