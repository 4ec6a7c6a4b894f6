//! The page of `step --report`.

use super::page::page;
use kernelcast_api::predict::Description;
use kernelcast_api::step::StepReply;
use kernelcast_sweep::Record;
use serde_json::{Value, json};

/// More bars than this could not be compared by eye.
const MAX_STEPS: usize = 200;

pub struct StepsPage {
    columns: Vec<String>,
    steps: Vec<Value>,
    total: usize,
}

impl StepsPage {
    pub fn new(columns: &[String]) -> Self {
        Self { columns: columns.to_vec(), steps: Vec::new(), total: 0 }
    }

    pub fn add(&mut self, query: &Record, reply: &StepReply) {
        self.total += 1;
        if self.steps.len() == MAX_STEPS {
            return;
        }
        let cells: Vec<&str> = query.cells.iter().collect();
        self.steps.push(match reply {
            Err(refusal) => json!({ "cells": cells, "note": refusal.to_string() }),
            Ok((deployment, answer)) => {
                let (Description { note, filled_in, .. }, memory) =
                    (Description::of_step(deployment, answer), answer.memory);
                let groups = answer.breakdown().map(|time| (time.group.as_str().to_owned(), json!(time.latency_ms)));
                json!({
                    "cells": cells, "note": note, "filled_in": filled_in, "gpus": deployment.gpus(),
                    "ms": answer.latency_ms, "low": answer.low_ms, "high": answer.high_ms,
                    "tokens_per_s": answer.tokens_per_s, "time": Value::Object(groups.collect()),
                    "gb": answer.memory_bytes / 1e9, "limit": memory.limit.map(|bytes| bytes / 1e9),
                    "memory": {
                        "dense_weights": memory.dense_weights / 1e9, "expert_weights": memory.expert_weights / 1e9,
                        "cache": memory.cache / 1e9, "recurrent_state": memory.state / 1e9,
                    },
                })
            }
        });
    }

    pub fn finish(self, command: &str) -> String {
        let data = json!({ "command": command, "columns": self.columns, "steps": self.steps, "total": self.total });
        page("steps", data, Vec::new(), &[include_str!("steps.js")])
    }
}
