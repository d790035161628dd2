//! A file of a PMU's `format` folder.

use super::selector::Selector;
use super::spelling::range;
use super::terms::config_index;
use crate::{Error, Result};

/// Where a term such as `umask` goes in the attr.
#[derive(Debug)]
pub(super) struct Format {
    pub name: String,
    config: usize,
    /// A value's bits fill these from the lowest up.
    mask: u64,
}

impl Format {
    /// Reads `config:0-7,32-35`.
    pub fn parse(name: String, text: &str) -> Option<Self> {
        let (config, ranges) = text.split_once(':')?;
        let mask = ranges.split(',').try_fold(0, |mask, bits| {
            let (first, last) = range(bits).filter(|&(_, last)| last < u64::BITS)?;
            Some(mask | (u64::MAX << first) & (u64::MAX >> (u64::BITS - 1 - last)))
        })?;
        Some(Self {
            name,
            config: config_index(config)?,
            mask,
        })
    }

    fn bits(&self) -> impl Iterator<Item = (u32, u32)> {
        (0..).zip((0..u64::BITS).filter(|bit| self.mask >> bit & 1 == 1))
    }

    pub fn is_in_config(&self) -> bool {
        self.config == 0
    }

    pub fn width(&self) -> u32 {
        self.mask.count_ones()
    }

    /// Replaces whatever the term held.
    pub fn write(&self, value: u64, selector: &mut Selector) -> Result<()> {
        let most = u64::MAX >> (u64::BITS - self.width());
        if value > most {
            return Err(Error::invalid(format!(
                "`{}` is at most {most:#x}, not {value:#x}",
                self.name
            )));
        }
        let spread: u64 = self
            .bits()
            .map(|(from, to)| (value >> from & 1) << to)
            .sum();
        let config = &mut selector.configs[self.config];
        *config = *config & !self.mask | spread;
        Ok(())
    }

    pub fn read(&self, selector: &Selector) -> u64 {
        let config = selector.configs[self.config];
        self.bits()
            .map(|(to, from)| (config >> from & 1) << to)
            .sum()
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.config == other.config && self.mask & other.mask != 0
    }

    /// Orders terms as they lie in the attr.
    pub fn position(&self) -> impl Ord + use<> {
        (self.config, self.mask.trailing_zeros())
    }
}
