//! A learner with its certifier, as Python pickles them.

use regretta::certificates::{Certifier, ConstraintLedger, Dispersion, Ledger};
use regretta::sets::AnySet;
use serde_json::{Value, json};

use super::Parts;
use crate::state::recast;

pub(super) fn from_version_2(parts: Parts<'_>) {
    parts.state.get_mut("certifier").into_iter().for_each(certifier);
}

/// Version 1 kept plain sums alone, and version 2 kept them beside the compensated ones, for C3.
pub(super) fn certifier(stored: &mut Value) {
    let converted = || {
        let ledger: Ledger = recast(stored.get("ledger")?)?;
        let dispersion: Dispersion = recast(&stored["dispersion"])?;
        let constraints: Option<ConstraintLedger> = recast(&stored["constraints"]["ledger"])?;
        let mut fields = stored.clone();
        fields["rounds"] = json!(ledger.rounds());
        fields["mean"] = json!(ledger.mean());
        let mut certifier: Certifier<AnySet> = recast(&fields)?;
        certifier.complete_from(&ledger, &dispersion, constraints.as_ref()).ok()?;
        recast(&certifier)
    };
    // One that does not convert is refused as it is read.
    if let Some(converted) = converted() {
        *stored = converted;
    }
}
