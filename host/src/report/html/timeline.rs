//! Draws a history on a time axis.
//!
//! An address gets a lane for each object, with a bar for each of its periods. A Service gets one
//! lane for its ready backends and its outages, and one for the edits that were made to it.

use std::collections::BTreeMap;
use std::io::{self, Write};

use podsane_engine::contract::UnixTime;

use super::page::text;
use crate::report::history::Period;
use crate::report::model::rfc3339;

/// This percentage of a lane is free at each end. A period that is open runs on into it.
const MARGIN: f64 = 6.0;
/// A bar is at least this percentage wide, so that one second shows in a history of days.
const NARROWEST_BAR: f64 = 0.6;
/// A bar gets its label only if it has this percentage of the lane for each letter.
const WIDTH_OF_LETTER: f64 = 1.6;
/// A bar of ready backends is at least this percentage high, so that its number fits.
const LOWEST_BAR: f64 = 30.0;
/// Only the latest events get a lane and a label. The list below the drawing has all.
const MOST_EVENTS: usize = 12;
const STEPS_OF_AXIS: i32 = 4;

/// The class of each colour, and what it means.
type Legend = [(&'static str, &'static str)];

const ADDRESS_LEGEND: &Legend = &[
    ("holder", "holds the address"),
    ("other", "terminating, on the host network, or unknown"),
    ("publisher", "publishes it"),
    ("faulty", "points at the wrong pod, or is a second holder"),
    ("holder approximate", "approximate"),
];
const SERVICE_LEGEND: &Legend = &[
    ("up", "ready backends"),
    ("faulty", "down"),
    ("other", "starting, draining or unknown"),
    ("up approximate", "approximate"),
];

struct Axis {
    first: UnixTime,
    last: UnixTime,
}

impl Axis {
    /// None if there is no time.
    fn over(times: impl Iterator<Item = UnixTime> + Clone) -> Option<Self> {
        Some(Self {
            first: times.clone().min()?,
            last: times.max()?,
        })
    }

    /// The time's place in percent of a lane. Times come from a guest, and may be any number.
    fn place(&self, time: UnixTime) -> f64 {
        let length = (self.last as f64 - self.first as f64).max(1.0);
        let share = (time as f64 - self.first as f64) / length;
        (MARGIN + share * (100.0 - 2.0 * MARGIN)).max(0.0)
    }

    /// The left edge and the width of the period's bar, in percent of a lane.
    fn bar(&self, period: &Period) -> (f64, f64) {
        let left = period.from.map_or(0.0, |time| self.place(time));
        let right = period.until.map_or(100.0, |time| self.place(time));
        (left, (right - left).max(NARROWEST_BAR))
    }

    fn ticks(&self) -> Vec<UnixTime> {
        let length = self.last as f64 - self.first as f64;
        let offset = |step| (length * f64::from(step) / f64::from(STEPS_OF_AXIS)) as i64;
        let ticks = (0..=STEPS_OF_AXIS).map(|step| self.first.saturating_add(offset(step)));
        let mut ticks: Vec<_> = ticks.collect();
        ticks.dedup();
        ticks
    }

    fn start_lane(&self, title: &str, class: &str, out: &mut dyn Write) -> io::Result<()> {
        let title = text(title);
        write!(
            out,
            r#"<span>{title}</span> <svg class="{class}" role="img">"#
        )?;
        for tick in self.ticks() {
            let x = self.place(tick);
            write!(
                out,
                r#"<line x1="{x:.2}%" x2="{x:.2}%" y1="-15%" y2="115%"/>"#
            )?;
        }
        Ok(())
    }
}

fn ends(period: &Period) -> impl Iterator<Item = UnixTime> + Clone {
    period.from.into_iter().chain(period.until)
}

/// `now` is the time that was asked about, or the end of the recording.
pub fn draw(periods: &[Period], now: Option<UnixTime>, out: &mut dyn Write) -> io::Result<()> {
    let is_of_subject = periods.iter().all(|period| period.is_of_subject);
    let axis = match periods {
        // The state in a dump may be months old, and must not squeeze all that follows it.
        [first, rest @ ..] if is_of_subject && first.approximate && !rest.is_empty() => {
            Axis::over(rest.iter().flat_map(ends).chain(now))
        }
        _ if is_of_subject => Axis::over(periods.iter().flat_map(ends).chain(now)),
        _ => Axis::over(periods.iter().flat_map(ends)),
    };
    let Some(axis) = axis else {
        return Ok(());
    };
    writeln!(out, "<figure class=\"card timeline\">")?;
    let legend = if is_of_subject {
        draw_backends(periods, &axis, out)?;
        draw_events(periods, &axis, out)?;
        SERVICE_LEGEND
    } else {
        draw_objects(periods, &axis, out)?;
        ADDRESS_LEGEND
    };
    draw_labels(&axis, out)?;
    write!(out, "<figcaption class=\"legend\">")?;
    for (class, meaning) in legend {
        let sample = format!(r#"<svg><rect class="{class}" width="100%" height="100%"/></svg>"#);
        write!(out, "<span>{sample} {meaning}</span>")?;
    }
    writeln!(out, "</figcaption>\n</figure>")
}

/// Publishers come last, and in each lane the faulty bars are drawn on top.
fn draw_objects(periods: &[Period], axis: &Axis, out: &mut dyn Write) -> io::Result<()> {
    let mut lanes = Vec::<Vec<&Period>>::new();
    let mut positions = BTreeMap::new();
    for period in periods {
        let position = *positions.entry(&period.part.object).or_insert(lanes.len());
        lanes.resize_with(lanes.len().max(position + 1), Vec::new);
        lanes[position].push(period);
    }
    lanes.sort_by_key(|lane| lane[0].part.role == "publisher");
    for mut lane in lanes {
        lane.sort_by_key(|period| period.faulty);
        axis.start_lane(&lane[0].part.object.to_string(), "lane", out)?;
        for period in lane {
            draw_bar(period, 100.0, axis, out)?;
        }
        writeln!(out, "</svg>")?;
    }
    Ok(())
}

/// The height of a bar is the number of ready backends. An outage fills the lane, on top of all.
fn draw_backends(periods: &[Period], axis: &Axis, out: &mut dyn Write) -> io::Result<()> {
    let mut states: Vec<_> = periods.iter().filter(|it| !it.is_event()).collect();
    states.sort_by_key(|period| period.faulty);
    let most = states.iter().filter_map(|it| it.ready_backends).max();
    axis.start_lane("Ready backends", "backends", out)?;
    for period in states {
        let (height, label) = match period.ready_backends {
            _ if period.faulty => (100.0, period.part.label.to_string()),
            Some(ready @ 1..) => {
                let share = ready as f64 / most.unwrap_or(ready) as f64;
                ((100.0 * share).max(LOWEST_BAR), ready.to_string())
            }
            _ => (LOWEST_BAR, period.part.label.to_string()),
        };
        draw_bar(period, height, axis, out)?;
        let (left, width) = axis.bar(period);
        if width >= WIDTH_OF_LETTER * (label.len() + 1) as f64 {
            let x = left + width / 2.0;
            let y = 100.0 - height / 2.0;
            let label = text(label);
            write!(
                out,
                r#"<text class="label" x="{x:.2}%" y="{y:.0}%">{label}</text>"#
            )?;
        }
    }
    writeln!(out, "</svg>")
}

fn draw_events(periods: &[Period], axis: &Axis, out: &mut dyn Write) -> io::Result<()> {
    let events: Vec<_> = periods.iter().filter(|it| it.is_event()).collect();
    for event in &events[events.len().saturating_sub(MOST_EVENTS)..] {
        let title = match &event.user {
            Some(user) => format!("{} by {user}", event.part.label),
            None => event.part.label.to_string(),
        };
        axis.start_lane(&title, "lane", out)?;
        let (x, _) = axis.bar(event);
        let tooltip = tooltip(event);
        writeln!(
            out,
            r#"<circle cx="{x:.2}%" cy="50%" r="6">{tooltip}</circle></svg>"#
        )?;
    }
    Ok(())
}

/// `height` is in percent of the lane.
fn draw_bar(period: &Period, height: f64, axis: &Axis, out: &mut dyn Write) -> io::Result<()> {
    let class = match &*period.part.role {
        _ if period.faulty => "faulty",
        role @ ("holder" | "publisher" | "up") => role,
        _ => "other",
    };
    let approximate = match period.approximate {
        true => " approximate",
        false => "",
    };
    let (left, width) = axis.bar(period);
    let top = 100.0 - height;
    write!(
        out,
        r#"<rect class="{class}{approximate}" x="{left:.2}%" width="{width:.2}%" y="{top:.0}%" height="{height:.0}%" rx="3">{}</rect>"#,
        tooltip(period)
    )
}

fn tooltip(period: &Period) -> String {
    let when = text(period.when());
    format!("<title>{when}: {}</title>", text(period.what()))
}

/// Within one day the date stands once, before the axis.
fn draw_labels(axis: &Axis, out: &mut dyn Write) -> io::Result<()> {
    let day_and_time = |time| {
        let time = rfc3339(time).unwrap_or_default();
        let parts = time.trim_end_matches('Z').split_once('T');
        parts.map_or_else(Default::default, |(day, time)| {
            (day.to_owned(), time.to_owned())
        })
    };
    let (first_day, _) = day_and_time(axis.first);
    let (last_day, _) = day_and_time(axis.last);
    let is_one_day = first_day == last_day;
    let day = if is_one_day { &*first_day } else { "" };
    write!(out, "<small>{day} UTC</small> <svg>")?;
    for tick in axis.ticks() {
        let (day, time) = day_and_time(tick);
        let label = match is_one_day {
            true => time,
            false => format!("{day} {time}"),
        };
        let class = match tick == axis.first || tick == axis.last {
            true => "end",
            false => "between",
        };
        let x = axis.place(tick);
        write!(
            out,
            r#"<text class="{class}" x="{x:.2}%" y="75%" text-anchor="middle">{label}</text>"#
        )?;
    }
    writeln!(out, "</svg>")
}
