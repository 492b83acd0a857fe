//! The call hierarchy. Any mention of a function counts as a call.

use irdb::{FunctionId, NameKind, Reach, Span};
use lsp_types::{
    CallHierarchyIncomingCall, CallHierarchyIncomingCallsParams, CallHierarchyItem,
    CallHierarchyOutgoingCall, CallHierarchyOutgoingCallsParams, CallHierarchyPrepareParams, Range,
    Uri,
};
use serde::Serialize;

use super::context::{Answer, Context};
use super::json::List;

struct Call {
    span: Span,
    /// The caller or the callee, whichever was not asked about.
    other: FunctionId,
}

impl Context {
    /// The function that is named under the cursor, or else the one around it.
    pub fn prepare_calls(
        &self,
        params: CallHierarchyPrepareParams,
    ) -> Answer<Vec<CallHierarchyItem>> {
        let place = params.text_document_position_params;
        let (converter, mut position) = self.at(&place)?;
        if let Some(name) = self.snapshot.name_at(converter.file, position)?
            && name.kind == NameKind::Function
            && let Some(definition) = self.snapshot.definition(converter.file, position)?
        {
            position = definition.start;
        }
        let Some(function) = self.snapshot.function_at(converter.file, position)? else {
            return Ok(None);
        };
        Ok(Some(vec![self.item(&place.text_document.uri, function)?]))
    }

    pub fn callers(
        &self,
        params: CallHierarchyIncomingCallsParams,
    ) -> irdb::Result<List<CallHierarchyIncomingCall>> {
        let converter = self.converter(&params.item.uri)?;
        let name = converter.position(params.item.selection_range.start)?;
        let mut calls = Vec::new();
        for mention in self.snapshot.references(converter.file, name, Reach::File)? {
            self.stop.check()?;
            if !mention.is_definition
                && let Some(caller) =
                    self.snapshot.function_at(converter.file, mention.span.start)?
            {
                calls.push(Call { span: mention.span, other: caller });
            }
        }
        self.grouped(&params.item.uri, calls, |from, from_ranges| CallHierarchyIncomingCall {
            from,
            from_ranges,
        })
    }

    pub fn callees(
        &self,
        params: CallHierarchyOutgoingCallsParams,
    ) -> irdb::Result<List<CallHierarchyOutgoingCall>> {
        let converter = self.converter(&params.item.uri)?;
        let name = converter.position(params.item.selection_range.start)?;
        let Some(function) = self.snapshot.function_at(converter.file, name)? else {
            return Ok(List::new());
        };
        let mut calls = Vec::new();
        for (span, callee) in self.snapshot.callees(function)? {
            calls.push(Call { span, other: callee });
        }
        self.grouped(&params.item.uri, calls, |to, from_ranges| CallHierarchyOutgoingCall {
            to,
            from_ranges,
        })
    }

    /// One group for each function, in the order of their first calls.
    fn grouped<T: Serialize>(
        &self,
        uri: &Uri,
        mut calls: Vec<Call>,
        group: fn(CallHierarchyItem, Vec<Range>) -> T,
    ) -> irdb::Result<List<T>> {
        let converter = self.converter(uri)?;
        calls.sort_by_key(|call| (call.other, call.span));
        let mut runs: Vec<_> = calls.chunk_by(|a, b| a.other == b.other).collect();
        runs.sort_by_key(|run| run[0].span);
        let mut groups = List::new();
        for run in runs {
            let mut ranges = Vec::new();
            for call in run {
                ranges.push(converter.range(call.span)?);
            }
            groups.push(&group(self.item(uri, run[0].other)?, ranges));
        }
        Ok(groups)
    }
}
