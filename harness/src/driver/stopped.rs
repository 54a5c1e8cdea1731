//! Checks what was sent of a load that was stopped on purpose.

use dwellbench_proto::Span;

use super::Driver;
use crate::error::{Error, Result};
use crate::interrupt::Interrupt;
use crate::output::{self, format};

impl Driver {
    /// Treats the load as one that was to end here. The producers have got to different clocks, so
    /// each first sends the rest of its rows up to the same one.
    pub(super) async fn verify_what_was_sent(&mut self, why: &Error) -> Result<()> {
        let Some(made_through) = self.made_through.filter(|_| !self.seen.scope.asks_nothing())
        else {
            return Ok(());
        };
        let mut faults = self.seen.faults.iter().flat_map(|faults| &faults.made);
        if faults.any(|fault| fault.recovered_after_s.is_none()) {
            return Err(Error::inconclusive("a fault was under way, so nothing can be checked"));
        }
        if self.settings.address.has_watermark() {
            let why = "the target's watermark waits for the fleet's end, so nothing can be checked";
            return Err(Error::inconclusive(why));
        }
        // A batch that ends within an instant has rows just past its clock.
        let until = (made_through + Span::from_micros(1)).min(self.source.period().end);
        let Some(sent) = self.source.until(until) else { return Ok(()) };
        let interrupt =
            if *why == Error::Interrupted { Interrupt::again() } else { self.interrupt.clone() };
        let span = format::fleet(sent.span());
        output::note(format_args!("checking the {span} that were sent; Ctrl-C skips the check"));

        self.subscription.iter().for_each(|feed| feed.end_at(until));
        let plan = self.plan(until);
        let rest = Box::pin(self.workers.send(&plan, &interrupt, |_| Ok(()))).await?;
        let (all, more) = (&mut self.seen.load.delivery, rest.load.delivery);
        all.rows_sent += more.rows_sent;
        all.rows_acked += more.rows_acked;
        all.rows_unanswered += more.rows_unanswered;
        all.batches += more.batches;
        rest.noise?;
        (self.clock, self.rows_acked, self.source) = (until, all.rows_acked, sent.clone());
        self.seen.sent = Some(sent);
        interrupt.guard(Box::pin(self.verify_everything())).await
    }
}
