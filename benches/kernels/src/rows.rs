//! Seeded rows in Spark's layout: a word of null bits, a word for each field, then padded strings.

use fastrand::Rng;

use dovetail::internals::codec::Span;

const WORD: usize = 8;
const LABELS: [&str; 5] = ["AIR", "MAIL", "RAIL", "DELIVER IN PERSON", "TAKE BACK RETURN"];
const WORDS: [&str; 12] = [
    "quick", "final", "deposits", "sleep", "above", "the", "ironic", "packages", "among",
    "pending", "requests", "boldly",
];

pub(crate) struct Rows {
    pub name: &'static str,
    pub fixed_width: u32,
    pub data: Vec<u8>,
    pub lengths: Vec<u32>,
}

impl Rows {
    /// Like an order's line: a rising key, numbers of many ranges, two labels and a comment.
    pub(crate) fn wide(bytes: usize) -> Self {
        const RANGES: [u64; 10] = [400_000, 20_000, 7, 5_000, 10_000_000, 11, 9, 2_500, 2_500, 90];
        Self::generate("wide", bytes, |index, random| {
            let numbers = RANGES.map(|range| random.u64(..range));
            let comment: Vec<_> = (0..random.usize(2..7)).map(|_| pick(&WORDS, random)).collect();
            let strings = [pick(&LABELS, random), pick(&LABELS, random), &comment.join(" ")];
            ([&[index * 50][..], &numbers].concat(), strings.map(String::from).to_vec())
        })
    }

    pub(crate) fn narrow(bytes: usize) -> Self {
        Self::generate("narrow", bytes, |index, random| {
            (vec![index * 200 + random.u64(..200), random.u64(..1 << 20)], Vec::new())
        })
    }

    pub(crate) fn random(bytes: usize) -> Self {
        Self::generate("random", bytes, |_, random| {
            ((0..16).map(|_| random.u64(..)).collect(), Vec::new())
        })
    }

    pub(crate) fn spans(&self) -> Vec<Span> {
        let mut end = 0;
        let span = |&len| {
            end += len;
            Span { offset: end - len, len }
        };
        self.lengths.iter().map(span).collect()
    }

    fn generate(
        name: &'static str,
        bytes: usize,
        fields: impl Fn(u64, &mut Rng) -> (Vec<u64>, Vec<String>),
    ) -> Self {
        let mut rows = Self { name, fixed_width: 0, data: Vec::new(), lengths: Vec::new() };
        let mut random = Rng::with_seed(1);
        while rows.data.len() < bytes {
            let (numbers, strings) = fields(rows.lengths.len() as u64, &mut random);
            rows.push(&numbers, &strings);
        }
        rows
    }

    fn push(&mut self, numbers: &[u64], strings: &[String]) {
        let start = self.data.len();
        let width = WORD * (1 + numbers.len() + strings.len());
        self.data.extend([0; WORD]);
        numbers.iter().for_each(|number| self.data.extend(number.to_le_bytes()));
        let mut offset = width;
        for string in strings {
            self.data.extend(((offset as u64) << 32 | string.len() as u64).to_le_bytes());
            offset += string.len().next_multiple_of(WORD);
        }
        for string in strings {
            self.data.extend(string.as_bytes());
            self.data.resize(self.data.len().next_multiple_of(WORD), 0);
        }
        self.fixed_width = width as u32;
        self.lengths.push((self.data.len() - start) as u32);
    }
}

fn pick(choices: &[&'static str], random: &mut Rng) -> &'static str {
    choices[random.usize(..choices.len())]
}
