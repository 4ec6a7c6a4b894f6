//! Speculative decoding: a small layer drafts some tokens, and a step verifies them all at once.

use crate::error::{DeploymentError, Result};
use crate::options::Options;

const MAX_TOKENS: u32 = 64;
/// The chance that a drafted token is accepted, if the one before it was.
const USUAL_ACCEPTANCE: f64 = 0.7;

#[derive(Clone, Copy, Debug)]
pub struct Speculation {
    /// For each request in a step.
    pub drafted: f64,
    /// Of those, on average. A step gives a request one token more than this.
    pub accepted: f64,
}

impl Speculation {
    pub fn new(options: &Options) -> Result<Self> {
        let tokens = options.speculative_tokens;
        if tokens > MAX_TOKENS {
            return Err(DeploymentError::bad_option("speculative_tokens", tokens, format!("at most {MAX_TOKENS}")));
        }
        let usual = (1..=tokens).map(|place| USUAL_ACCEPTANCE.powf(place.into())).sum();
        Self { drafted: tokens.into(), accepted: usual }.accepting(options.accepted_tokens)
    }

    pub fn accepting(self, accepted: Option<f64>) -> Result<Self> {
        let accepted = accepted.unwrap_or(self.accepted);
        if !(0.0..=self.drafted).contains(&accepted) {
            let expected = format!("a mean from 0 to speculative_tokens, which is {}", self.drafted);
            return Err(DeploymentError::bad_option("accepted_tokens", accepted, expected));
        }
        Ok(Self { accepted, ..self })
    }
}
