//! The methods of handles that give a reason, or a verdict that comes from one.

use super::escape::{escape, escaping};
use super::{Reason, storage};
use crate::Value;

impl Value<'_> {
    /// Whether it can outlive the call: for a pointer parameter, or for [`Value::object`].
    ///
    /// It is false only where that is certain, and `None` for any other value.
    pub fn escapes(self) -> Option<bool> {
        let pointer = self.followed_pointer()?;
        Some(escaping(self.function().db, self.function().input).binary_search(&pointer.id).is_ok())
    }

    /// How it escapes, if it does.
    pub fn escape_reason(self) -> Option<Reason> {
        escape(self.followed_pointer()?)
    }

    /// What keeps [`Value::object`] in memory. This is `None` if it can be split into SSA values, or there is none.
    pub fn sroa_obstacle(self) -> Option<Reason> {
        storage(self.function(), self.object_id()?)
    }
}
