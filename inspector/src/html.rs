//! The page: one file with no script, in which everything that came from the program is escaped.

use crate::findings::{Summary, summary};
use crate::listing::{Listing, listing};
use crate::profile::{Location, Profile};
use crate::tables::{TraceRow, tree};
use crate::terminal::{count, kind_name, percent};
use html_escape::encode_text as text;
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use trace_log::Line;

/// The costliest so many traces are listed in full, which keeps the page of a large program usable.
const MOST_LISTINGS: usize = 200;

pub fn page(profile: &Profile) -> io::Result<String> {
    let (summary, rows) = (summary(profile), tree(profile, None, None));
    let mut costliest: Vec<&TraceRow> = rows.iter().collect();
    costliest.sort_by(|a, b| b.share.total_cmp(&a.share));
    let of_findings = summary.findings.iter().filter_map(|finding| finding.trace);
    let listed: BTreeSet<u64> =
        costliest.iter().take(MOST_LISTINGS).map(|row| row.id).chain(of_findings).collect();
    let command = summary.command.join(" ");
    let mut out = format!(
        "<!doctype html>\n<html lang=en><meta charset=utf-8><meta name=viewport content='width=device-width'>\n\
         <meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <title>{0}</title><style>{1}</style>\n<h1>Where the time went</h1><p><code>{0}</code><br>{2:.3} s of processor time{3}</p>\n",
        text(&command),
        include_str!("page.css"),
        summary.seconds,
        if summary.complete { "" } else { ", up to where the log was cut short" },
    );
    out += &overview(&summary);
    out += &trace_tree(&rows, &listed);
    for &id in &listed {
        out += &trace(&listing(profile, id)?);
    }
    Ok(out + &sources(profile, &summary, &rows) + "</html>\n")
}

fn link(location: &Location) -> String {
    let name = location.to_string();
    match location.key {
        Some(Line { file, line }) => format!("<a href=#line-{file}-{line}>{}</a>", text(&name)),
        None => text(&name).into_owned(),
    }
}

fn overview(summary: &Summary) -> String {
    let mut out = "<h2>Time by cause</h2><table>\n".to_string();
    for time in &summary.time {
        let (name, share, width) = (time.activity, percent(time.share), time.share * 30.0);
        out += &format!(
            "<tr><td>{name}<td class=number>{share}<td><div class=bar style='width:{width:.2}rem'></div>\n"
        );
    }
    out += "</table><h2>Findings</h2>\n";
    if summary.findings.is_empty() {
        out += "<p>Nothing stands out.</p>\n";
    }
    for finding in &summary.findings {
        let trace = finding
            .trace
            .map_or(String::new(), |id| format!(" <a class=to-trace href=#trace-{id}>See trace {id}</a>"));
        out += &format!(
            "<div class=finding><p><b>{}</b> {}<p><code>{}</code><p>{}{trace}<p class=dim>Try: {}</div>\n",
            percent(finding.share),
            link(&finding.location),
            text(finding.source.as_deref().unwrap_or_default()),
            text(&finding.reason),
            text(finding.advice),
        );
    }
    out
}

fn trace_tree(rows: &[TraceRow], listed: &BTreeSet<u64>) -> String {
    let mut out = "<h2>Traces</h2><table><tr><th>Trace<th class=number>Time<th class=number>Entries<th class=number>Bytes<th>Starts at<th>Then\n".to_string();
    for row in rows {
        let name = format!("{} {}", row.id, kind_name(row.kind));
        out += &format!(
            "<tr{}><td style='padding-left:{}rem'>{}<td class=number>{}<td class=number>{}<td class=number>{}<td>{}<td>{}\n",
            if row.invalidated { " class=dim" } else { "" },
            row.depth.min(16) + usize::from(row.parent.is_some()),
            if listed.contains(&row.id) { format!("<a href=#trace-{}>{name}</a>", row.id) } else { name },
            percent(row.share),
            count(row.entries),
            row.bytes,
            link(&row.location),
            text(&row.ending) + if row.invalidated { ", invalidated" } else { "" },
        );
    }
    out + "</table>\n"
}

fn trace(listing: &Listing) -> String {
    let mut out = format!(
        "<section class=trace id=trace-{0}><h2>Trace {0}: a {1} that {2}</h2><p>Removed or moved by the optimizer: {3}</p>\n\
         <table><tr><th>Bytecode<th>Recorded<th>Optimized<th>Machine code\n",
        listing.id,
        kind_name(listing.kind),
        text(&listing.ending),
        text(&listing.removals()),
    );
    for step in &listing.steps {
        out.extend(step.source.iter().map(|source| {
            format!("<tr><th colspan=4>{} <code>{}</code>\n", link(&step.location), text(source))
        }));
        out += &format!("<tr><td><pre>{}</pre>", text(&step.bytecode));
        for (class, lines) in
            [(" class=dim", &step.recorded), ("", &step.optimized), ("", &step.machine_code)]
        {
            out += &format!("<td{class}><pre>{}</pre>", text(&lines.join("\n")));
        }
    }
    out + "</table></section>\n"
}

/// The files that took time or have a trace or finding, with each line's share.
fn sources(profile: &Profile, summary: &Summary, rows: &[TraceRow]) -> String {
    let mut seconds = BTreeMap::<Line, f64>::new();
    profile
        .costs
        .iter()
        .filter_map(|cost| Some((cost.place.line?, cost.seconds)))
        .for_each(|(line, cost)| *seconds.entry(line).or_default() += cost);
    let named =
        rows.iter().map(|row| &row.location).chain(summary.findings.iter().map(|finding| &finding.location));
    let files: BTreeSet<u32> = named
        .filter_map(|location| location.key)
        .chain(seconds.keys().copied())
        .map(|line| line.file)
        .collect();
    let mut out = "<h2>Source</h2>\n".to_string();
    for (&file, source) in profile.sources.iter().filter(|(file, _)| files.contains(file)) {
        out += &format!("<h3>{}</h3><table class=source>\n", text(&source.name));
        for (line, contents) in (1..).zip(&source.lines) {
            let share = seconds.get(&Line { file, line }).map(|&seconds| profile.share(seconds));
            let heat = share.map_or(String::new(), |share| {
                format!(" style='background:rgb(var(--heat) / {:.2})'", 0.08 + 0.5 * share)
            });
            let share = share.map(percent).unwrap_or_default();
            out += &format!(
                "<tr id=line-{file}-{line}{heat}><td class=number>{share}<td class='number dim'>{line}<td>{}\n",
                text(contents)
            );
        }
        out += "</table>\n";
    }
    out
}
