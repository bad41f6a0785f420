//! Looks for cliffs: pairs of neighbouring problems whose times differ by far more than their work.
//!
//! `cargo bench --bench sweep -- [POINTS [SEED]]` draws points from a grid, and takes one step from each along every axis.
//! Given a point as it is printed, in quotes, it times that alone.

#[allow(dead_code)]
mod common;

use std::fmt;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use common::Random;
use logitron::{CrossEntropy, Dataset, Features, LinearClassifier, Loss, Softmax, Termination};

/// Each axis, with its levels. A density of 1 is stored densely, and `C` is `1/(l2·rows)`. The columns' scales are spread
/// over a factor of `scaling`, and `wild` rows are a million times too large. The `penalty` is a ridge, a lasso or a group lasso
/// on fives. A `rare` class has one row. `hashed` columns are spread over so many bits, which leaves most of those empty.
const AXES: [(&str, &[f64]); 13] = [
    ("rows", &[100.0, 300.0, 1e3, 3e3, 1e4, 3e4, 1e5, 3e5]),
    (
        "columns",
        &[10.0, 30.0, 100.0, 300.0, 1e3, 3e3, 1e4, 3e4, 1e5],
    ),
    ("density", &[1.0, 0.3, 0.1, 0.03, 0.01, 0.003, 0.001]),
    ("classes", &[2.0, 3.0, 10.0, 30.0, 100.0]),
    ("C", &[0.01, 0.1, 1.0, 10.0, 100.0]),
    ("correlation", &[0.0, 0.5, 0.9]),
    ("scaling", &[1.0, 10.0, 100.0, 1000.0]),
    ("weights", &[0.0, 1.0]),
    ("standardize", &[0.0, 1.0]),
    ("wild", &[0.0, 5.0]),
    ("penalty", &[0.0, 1.0, 2.0]),
    ("rare", &[0.0, 1.0]),
    ("hashed", &[0.0, 20.0]),
];

/// The work of the problems that are run. A smaller one takes no time, and a larger one holds up the sweep.
const WORK: std::ops::Range<f64> = 1e5..3e7;

const CLIFF: f64 = 3.0;
const PATIENCE: Duration = Duration::from_secs(10);

/// A level on each axis.
#[derive(Clone, Copy, PartialEq)]
struct Point([usize; AXES.len()]);

struct Timing {
    seconds: f64,
    /// The passes and the methods, or the error.
    account: String,
}

fn place(name: &str) -> usize {
    AXES.iter()
        .position(|axis| axis.0 == name)
        .expect("an axis has the name")
}

impl Point {
    /// Half are dense. Wild rows and hashes are only ever one step away.
    fn draw(random: &mut Random) -> Self {
        let mut levels = AXES.map(|(_, levels)| random.below(levels.len()));
        levels[place("density")] *= random.below(2);
        levels[place("wild")] = 0;
        levels[place("hashed")] = 0;
        Self(levels)
    }

    fn parse(text: &str) -> Option<Self> {
        let mut values = text
            .split(", ")
            .map(|setting| setting.split_once(' ')?.1.parse::<f64>().ok());
        let mut levels = [0; AXES.len()];
        for (level, (_, all)) in levels.iter_mut().zip(AXES) {
            let value = values.next()??;
            *level = all.iter().position(|&level| level == value)?;
        }
        Some(Self(levels))
    }

    fn values(self) -> [f64; AXES.len()] {
        std::array::from_fn(|axis| AXES[axis].1[self.0[axis]])
    }

    fn value(self, name: &str) -> f64 {
        self.values()[place(name)]
    }

    fn entries(self) -> f64 {
        let [rows, columns, density, ..] = self.values();
        rows * columns * density
    }

    /// In dense multiply-adds: each entry's with each output, and more for a sparse one, a score or a coefficient.
    fn work(self) -> f64 {
        let [rows, columns, density, classes, ..] = self.values();
        let (outputs, entry) = (
            if classes > 2.0 { classes } else { 1.0 },
            if density < 1.0 { 3.0 } else { 1.0 },
        );
        (entry * self.entries() * (0.75 + 0.25 * outputs)) + 10.0 * (rows + columns) * outputs
    }

    fn is_run(self) -> bool {
        let [rows, _, _, classes, ..] = self.values();
        let may_hash =
            self.value("density") < 1.0 && self.value("penalty") < 2.0 && classes <= 10.0;
        WORK.contains(&self.work())
            && (may_hash || self.value("hashed") == 0.0)
            && self.entries() >= 3.0 * rows
            && rows >= 10.0 * classes
    }

    fn neighbours(self) -> impl Iterator<Item = (usize, Self)> {
        let step = move |axis: usize, by: isize| {
            let mut levels = self.0;
            levels[axis] = levels[axis]
                .checked_add_signed(by)
                .filter(|&level| level < AXES[axis].1.len())?;
            Some((axis, Self(levels)))
        };
        (0..AXES.len())
            .flat_map(move |axis| [step(axis, -1), step(axis, 1)])
            .flatten()
            .filter(|(_, next)| next.is_run())
    }

    /// One row's columns and values. Dense ones follow their neighbours. Sparse ones are words by Zipf's law, of which a
    /// share comes from the row's topic.
    fn row(self, random: &mut Random) -> Vec<(u32, f64)> {
        const TOPICS: usize = 20;
        let [_, columns, density, _, _, correlation, ..] = self.values();
        if density == 1.0 {
            let (mut last, fresh) = (random.normal(), (1.0 - correlation * correlation).sqrt());
            let mut next = |j| {
                last = correlation * last + fresh * random.normal();
                (j, last)
            };
            return (0..columns as u32).map(&mut next).collect();
        }
        let (topic, mut words) = (
            random.below(TOPICS) * columns as usize / TOPICS,
            std::collections::BTreeMap::new(),
        );
        while words.len() < (columns * density) as usize {
            let first = if random.uniform() < correlation {
                topic
            } else {
                0
            };
            let rank = (columns + 1.0).powf(random.uniform()) as usize - 1;
            words.insert(
                ((first + rank) % columns as usize) as u32,
                0.5 + random.uniform(),
            );
        }
        words.into_iter().collect()
    }

    fn time(self) -> Timing {
        let [
            rows,
            columns,
            density,
            classes,
            _,
            _,
            scaling,
            weighted,
            _,
            wild,
            _,
            rare,
            hashed,
        ] = self.values();
        let (rows, columns, classes, mut random) = (
            rows as usize,
            columns as usize,
            classes as usize,
            Random::new(1),
        );
        let size = 1.5 / (columns as f64 * density).sqrt();
        let truth: Vec<f64> = (0..columns * classes)
            .map(|_| size * random.normal())
            .collect();
        let scales: Vec<f64> = (0..columns)
            .map(|_| scaling.powf(random.uniform() - 0.5))
            .collect();
        let (mut offsets, mut indices, mut values, mut labels) =
            (vec![0], Vec::new(), Vec::new(), Vec::new());
        for i in 0..rows {
            let (row, mut scores) = (self.row(&mut random), vec![0.0; classes]);
            for &(j, x) in &row {
                scores
                    .iter_mut()
                    .zip(&truth[j as usize * classes..])
                    .for_each(|(score, w)| *score += w * x);
            }
            scores
                .iter_mut()
                .for_each(|score| *score -= (-random.uniform().ln()).ln());
            labels.push(if i < classes {
                i
            } else {
                (0..classes - usize::from(rare > 0.0 && classes > 2))
                    .max_by(|&a, &b| scores[a].total_cmp(&scores[b]))
                    .unwrap()
            });
            let unit = if i + (wild as usize) < rows { 1.0 } else { 1e6 };
            indices.extend(row.iter().map(|&(j, _)| j));
            values.extend(row.iter().map(|&(j, x)| unit * scales[j as usize] * x));
            offsets.push(values.len());
        }
        let spacing = ((1 << hashed as u32) / columns as u32).max(1);
        for index in &mut indices {
            *index *= spacing;
        }
        let x = if density == 1.0 {
            Features::row_major(&values, columns)
        } else {
            Features::csr(columns * spacing as usize, &offsets, &indices, &values)
        };
        let weights: Vec<f64> = (0..rows)
            .map(|_| (weighted * random.normal()).exp())
            .collect();
        let x = x.unwrap();
        let data = Dataset::new(&x, &labels).unwrap().weights(&weights);
        if classes == 2 {
            self.best_fit(CrossEntropy, &data)
        } else {
            self.best_fit(Softmax, &data)
        }
    }

    /// A lasso's strength is a multiple of a useless column's slope, and 1 at a `C` of 1.
    fn learner<F: Loss>(self, loss: F) -> LinearClassifier<F> {
        let [rows, columns, density, classes, c, ..] = self.values();
        let learner = LinearClassifier::with_loss(loss).tolerance(1e-6);
        let l1 = (density / (classes * rows)).sqrt() * c.powf(-0.25);
        let fives = (0..columns as usize / 5).map(|group| Vec::from_iter(5 * group..5 * group + 5));
        let learner = match self.value("penalty") {
            0.0 => learner.l2(1.0 / (c * rows)),
            1.0 => learner.l1(l1),
            _ => learner.l1(l1).groups(fives),
        };
        if self.value("standardize") > 0.0 {
            learner.standardize()
        } else {
            learner
        }
    }

    fn best_fit<F: Loss + Copy>(self, loss: F, data: &Dataset<'_, f64, usize>) -> Timing {
        let fit = || {
            let clock = Instant::now();
            let watch = move |_: &_| {
                if clock.elapsed() > PATIENCE {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            };
            let account = match self.learner(loss).observer(watch).fit_with(data) {
                Ok(model) if model.report().termination() == Termination::Stopped => {
                    "out of patience".to_owned()
                }
                Ok(model) => format!(
                    "{:.0} passes, {}",
                    model.report().passes(),
                    model.report().methods().join(" ")
                ),
                Err(error) => error.to_string(),
            };
            Timing {
                seconds: clock.elapsed().as_secs_f64(),
                account,
            }
        };
        let first = fit();
        let more = (0.2 / first.seconds).min(4.0) as usize;
        (0..more).map(|_| fit()).fold(first, |best, next| {
            if next.seconds < best.seconds {
                next
            } else {
                best
            }
        })
    }
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let settings: Vec<String> = AXES
            .iter()
            .zip(self.values())
            .map(|((name, _), value)| format!("{name} {value}"))
            .collect();
        f.write_str(&settings.join(", "))
    }
}

fn print(name: &str, point: Point, Timing { seconds, account }: &Timing) {
    println!(
        "  {name:18} {:9.2} ms {:8.1} ns an entry, {account}",
        1e3 * seconds,
        1e9 * seconds / point.entries()
    );
}

fn main() {
    if let Some(point) = std::env::args().find_map(|argument| Point::parse(&argument)) {
        return print("as it is", point, &point.time());
    }
    let mut numbers = std::env::args().filter_map(|argument| argument.parse::<u64>().ok());
    let (count, mut random) = (
        numbers.next().unwrap_or(24),
        Random::new(numbers.next().unwrap_or(1)),
    );
    let (mut cliffs, mut pairs) = (Vec::new(), 0);
    for point in std::iter::repeat_with(|| Point::draw(&mut random))
        .filter(|point| point.is_run())
        .take(count as usize)
    {
        println!("{point}");
        let own = point.time();
        print("as it is", point, &own);
        for (axis, next) in point.neighbours() {
            let (name, other) = (
                format!("{} {}", AXES[axis].0, next.values()[axis]),
                next.time(),
            );
            print(&name, next, &other);
            // More work excuses more time, and less work does not ask for less.
            let (time, work) = (other.seconds / own.seconds, next.work() / point.work());
            let beyond = (time / work.max(1.0)).max(work.min(1.0) / time);
            pairs += 1;
            if beyond > CLIFF {
                cliffs.push(format!(
                    "{beyond:5.1}× from {point} to {name}: {}, and then {}",
                    own.account, other.account
                ));
            }
        }
    }
    println!(
        "\n{} of {pairs} pairs differ by more than {CLIFF}× beyond their work",
        cliffs.len()
    );
    cliffs.iter().for_each(|cliff| println!("{cliff}"));
}
