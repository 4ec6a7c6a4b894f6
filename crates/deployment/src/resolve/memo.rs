//! Remembers a function of one count. A simulator's steps come back to the same numbers of tokens again and again.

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

impl<T: Copy> Memo<T> {
    /// `compute` must always give the same value for one count.
    #[inline]
    pub fn get_or_compute<E>(&self, count: usize, compute: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        if count >= BRANCHES.pow(3) {
            return compute();
        }
        let slot = branch(branch(branch(&self.0, count / BRANCHES / BRANCHES), count / BRANCHES), count);
        if let Some(value) = slot.get() {
            return Ok(*value);
        }
        let value = compute()?;
        Ok(*slot.get_or_init(|| value))
    }
}

#[inline]
fn branch<T: Default>(level: &Level<T>, index: usize) -> &T {
    &level.get_or_init(Box::default)[index % BRANCHES]
}

#[test]
fn each_count_is_computed_once_and_keeps_its_own_value() {
    let (memo, mut computed) = (Memo::default(), 0);
    for count in (0..40_000).chain(0..40_000) {
        let compute = || {
            computed += 1;
            Ok::<_, ()>(3 * count)
        };
        assert_eq!(memo.get_or_compute(count, compute), Ok(3 * count));
    }
    assert_eq!(computed, 40_000 + (40_000 - 32_768));
}
