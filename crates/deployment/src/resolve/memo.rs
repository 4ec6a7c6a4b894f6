//! Remembers a function of one count. A simulator's steps come back to the same numbers of tokens again and again.

use std::borrow::Cow;
use std::sync::OnceLock;

/// Each of the three levels has this many branches, so counts under 32,768 are remembered.
const BRANCHES: usize = 32;

/// It is allocated when it is first used.
type Level<T> = OnceLock<Box<[T; BRANCHES]>>;

/// Threads can share it, and reading takes no lock.
#[derive(Clone, Debug)]
pub struct Memo<T>(Level<Level<Level<OnceLock<T>>>>);

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(OnceLock::new())
    }
}

impl<T: Clone> Memo<T> {
    /// `compute` must always give the same value for one count. Only whole counts are remembered.
    #[inline]
    pub fn get_or_compute<E>(&self, count: f64, compute: impl FnOnce() -> Result<T, E>) -> Result<Cow<'_, T>, E> {
        let index = count as u32 as usize;
        if index >= BRANCHES.pow(3) || index as f64 != count {
            return compute().map(Cow::Owned);
        }
        let slot = branch(branch(branch(&self.0, index / BRANCHES / BRANCHES), index / BRANCHES), index);
        if let Some(value) = slot.get() {
            return Ok(Cow::Borrowed(value));
        }
        let value = compute()?;
        Ok(Cow::Borrowed(slot.get_or_init(|| value)))
    }
}

#[inline]
fn branch<T: Default>(level: &Level<T>, index: usize) -> &T {
    &level.get_or_init(Box::default)[index % BRANCHES]
}

#[test]
fn each_count_is_computed_once_and_keeps_its_own_value() {
    let (memo, mut computed) = (Memo::default(), 0);
    for count in (0..40_000).chain(0..40_000).map(f64::from).chain([0.5, 0.75]) {
        let compute = || {
            computed += 1;
            Ok::<_, ()>(3.0 * count)
        };
        assert_eq!(memo.get_or_compute(count, compute), Ok(Cow::Owned(3.0 * count)));
    }
    assert_eq!(computed, 40_000 + (40_000 - 32_768) + 2);
}
