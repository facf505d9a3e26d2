use super::{Chooser, MAX_ROUNDS, Provisioner};
use crate::Error;
use crate::provision::budgets::Kept;
use crate::provision::check_amount;

impl Provisioner {
    /// Refuses a stored provisioner whose lengths or terms do not fit together.
    pub(crate) fn validate(&self) -> Result<(), Error> {
        self.terms.validate()?;
        let shape = |kept: &Kept| (kept.limit, kept.budget.rate(), kept.budget.window());
        if self.service.max_shortfall() != self.terms.max_shortfall
            || !self.limits.iter().map(shape).eq(Kept::all(&self.terms)?.iter().map(shape))
        {
            return Err(Error::invalid("the record of service", "is for other limits"));
        }
        self.service.shortfall.validate()?;
        self.limits.iter().try_for_each(|kept| kept.budget.validate())?;
        let are_planned = self.rounds < 2 * MAX_ROUNDS
            && self.plans.len() > self.terms.lead
            && self.plans.iter().zip(self.rounds..).all(|(plan, round)| plan.order.round == round)
            && (self.rounds..=self.rounds + self.plans.len() as u64).contains(&self.issued);
        if !are_planned {
            return Err(Error::invalid("the plans", "are not for the coming rounds"));
        }
        let planned =
            self.plans.iter().flat_map(|plan| [plan.order.capacity].into_iter().chain(plan.order.features));
        for amount in planned.chain(self.history.demands()) {
            check_amount("a stored demand or capacity", amount)?;
        }
        match &self.chooser {
            Chooser::Paced(paced) => paced.validate(&self.terms),
            Chooser::Textbook(textbook) => textbook.validate(),
        }
    }
}
