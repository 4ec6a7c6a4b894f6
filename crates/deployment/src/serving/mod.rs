//! The latency that users see: the time to the first token (TTFT), and the time for each later one (TPOT).
//!
//! ```
//! use kernelcast_deployment::serving::{Calibration, Load, Run};
//! use kernelcast_deployment::{Config, Deployment, Options};
//! use kernelcast_predictor::Models;
//!
//! # let root = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
//! let models = Models::open(format!("{root}/models"))?;
//! let config = Config::open(format!("{root}/examples/configs/qwen3-32b.json"))?;
//! let deployment = Deployment::new(&models, &config, &Options::new("H200"))?;
//!
//! let load = Load::closed_loop(2000.0, 500.0, 16.0);
//! let answer = deployment.serve(&load, &Calibration::default())?;
//!
//! // One benchmark of another load narrows the interval.
//! let run = Run::new(&deployment, Load::closed_loop(1000.0, 500.0, 8.0), 230.0, 21.0);
//! let calibrated = deployment.serve(&load, &Calibration::fit(&[run])?)?;
//! assert!(calibrated.tpot.high_ms / calibrated.tpot.low_ms < answer.tpot.high_ms / answer.tpot.low_ms);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! `steps` asks the deployment for a few typical steps, and `steady_state` makes means of them. `factors` are what
//! `calibration` may change in that, `answer` adds the intervals, and `search` finds the load that meets targets.

mod answer;
mod calibration;
mod covariance;
mod factors;
mod load;
mod search;
mod steady_state;
mod steps;

pub use answer::{Interval, ServingAnswer};
pub use calibration::{Calibration, Run, RunFit, ServingBasis};
pub use load::{Arrivals, Load};
pub use search::{Fleet, Targets, layouts};
