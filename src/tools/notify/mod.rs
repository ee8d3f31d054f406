//! Mails to the users who are worth contacting. Drafting changes nothing; only [`deliver`] does.
//!
//! Must not know: how waste is found or summed.

mod addresses;
mod delivery;
mod drafts;
mod sender;
mod wording;

pub use self::delivery::deliver;
pub use self::drafts::{Drafts, Mail, draft, objection, period};
