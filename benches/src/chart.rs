//! The speed-ups as dots on a logarithmic axis, a row for each program.

use crate::results::Results;
use html_escape::encode_text as text;

const COLOURS: [&str; 11] = [
    "#999999", "#56b4e9", "#0072b2", "#d55e00", "#009e73", "#000000", "#e69f00", "#cc79a7", "#7f3c8d",
    "#80ba5a", "#a0522d",
];
const LEFT: f64 = 150.0;
const WIDTH: f64 = 620.0;
const TOP: f64 = 50.0;
const ROW: f64 = 20.0;

pub fn svg(results: &Results) -> String {
    let rivals = &results.contestants[1..];
    let programs = results
        .programs
        .iter()
        .map(|row| (row.name.as_str(), rivals.iter().map(|rival| row.speed_up(rival)).collect::<Vec<_>>()));
    let means =
        ("geometric mean", rivals.iter().map(|rival| results.geometric_means.get(rival).copied()).collect());
    let rows: Vec<_> = programs.chain([means]).collect();
    let powers = rows
        .iter()
        .flat_map(|(_, factors)| factors)
        .flatten()
        .map(|factor| factor.log10())
        .filter(|power| power.is_finite());
    let (low, high) = powers
        .fold((0.0, 1.0), |(low, high): (f64, f64), power| (low.min(power.floor()), high.max(power.ceil())));
    let x = |power: f64| LEFT + WIDTH * (power - low) / (high - low);
    let bottom = TOP + ROW * rows.len() as f64;
    let mut out = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='920' height='{}' font-family='sans-serif' font-size='12'>\n\
         <rect width='100%' height='100%' fill='white'/>\n\
         <text x='{LEFT}' y='24' font-size='14' font-weight='bold'>How many times faster spoor is (left of 1x, it is slower)</text>\n",
        bottom.max(TOP + ROW * rivals.len() as f64) + 30.0
    );
    for power in low as i32..=high as i32 {
        let (x, colour) = (x(power.into()), if power == 0 { "#333" } else { "#ddd" });
        out += &format!("<path d='M{x:.1} {}V{bottom}' stroke='{colour}'/>", TOP - ROW / 2.0);
        out += &format!(
            "<text x='{x:.1}' y='{}' text-anchor='middle'>{}x</text>\n",
            bottom + 16.0,
            10f64.powi(power)
        );
    }
    for (index, (name, factors)) in rows.iter().enumerate() {
        let (y, weight) = (TOP + ROW * index as f64, if index + 1 == rows.len() { "bold" } else { "normal" });
        out += &format!(
            "<text x='{}' y='{}' text-anchor='end' font-weight='{weight}'>{}</text>",
            LEFT - 10.0,
            y + 4.0,
            text(name)
        );
        out += &format!("<path d='M{LEFT} {y}h{WIDTH}' stroke='#eee'/>");
        for (factor, colour) in factors.iter().zip(COLOURS.iter().cycle()) {
            out.extend(factor.map(|factor| {
                format!("<circle cx='{:.1}' cy='{y}' r='4.5' fill='{colour}'/>", x(factor.log10()))
            }));
        }
        out += "\n";
    }
    for (index, (rival, colour)) in rivals.iter().zip(COLOURS.iter().cycle()).enumerate() {
        let (x, y) = (LEFT + WIDTH + 30.0, TOP + ROW * index as f64);
        out += &format!(
            "<circle cx='{x}' cy='{y}' r='4.5' fill='{colour}'/><text x='{}' y='{}'>{}</text>\n",
            x + 10.0,
            y + 4.0,
            text(rival)
        );
    }
    out + "</svg>\n"
}
