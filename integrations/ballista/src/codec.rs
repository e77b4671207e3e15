//! Puts Dovetail's shuffle nodes into a task's plan as it travels. All else goes to the codec
//! that the program had.

use std::fmt::Debug;
use std::sync::Arc;

use ballista_core::serde::BallistaPhysicalExtensionCodec;
use datafusion::common::Result;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::{AggregateUDF, HigherOrderUDF, ScalarUDF, WindowUDF};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr_common::physical_expr::proto_decode::PhysicalExprDecodeCtx;
use datafusion::physical_expr_common::physical_expr::proto_encode::PhysicalExprEncodeCtx;
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};

use crate::forward::forward;
use crate::wire::Node;

pub type AnyPlan = Arc<dyn ExecutionPlan>;
type Expr = Arc<dyn PhysicalExpr>;

/// The scheduler takes nodes apart, and the executor puts them together.
pub trait Side: Debug + Send + Sync + 'static {
    /// For a shuffle node: what Ballista is to encode of it, and what Dovetail adds.
    fn split(&self, _plan: &AnyPlan) -> Result<Option<(AnyPlan, Node)>> {
        Ok(None)
    }

    fn join(&self, ballista: AnyPlan, _node: Node) -> Result<AnyPlan> {
        Ok(ballista)
    }
}

#[derive(Debug)]
struct Codec<S> {
    inner: Arc<dyn PhysicalExtensionCodec>,
    side: S,
}

pub fn around(
    inner: Option<Arc<dyn PhysicalExtensionCodec>>,
    side: impl Side,
) -> Arc<dyn PhysicalExtensionCodec> {
    let inner = inner.unwrap_or_else(|| Arc::new(BallistaPhysicalExtensionCodec::default()));
    Arc::new(Codec { inner, side })
}

impl<S: Side> PhysicalExtensionCodec for Codec<S> {
    fn try_encode(
        &self,
        plan: AnyPlan,
        out: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let Some((ballista, mut node)) = self.side.split(&plan)? else {
            return self.inner.try_encode(plan, out, converter);
        };
        self.inner.try_encode(ballista, &mut node.ballista, converter)?;
        node.write(out);
        Ok(())
    }

    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[AnyPlan],
        context: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<AnyPlan> {
        let decode = |bytes: &[u8]| self.inner.try_decode(bytes, inputs, context, converter);
        match Node::read(bytes)? {
            Some(node) => self.side.join(decode(&node.ballista)?, node),
            None => decode(bytes),
        }
    }

    forward! {
        to inner;
        fn try_encode_udf(&self, udf: &ScalarUDF, out: &mut Vec<u8>) -> Result<()>;
        fn try_decode_udf(&self, name: &str, bytes: &[u8]) -> Result<Arc<ScalarUDF>>;
        fn try_encode_udaf(&self, udf: &AggregateUDF, out: &mut Vec<u8>) -> Result<()>;
        fn try_decode_udaf(&self, name: &str, bytes: &[u8]) -> Result<Arc<AggregateUDF>>;
        fn try_encode_udwf(&self, udf: &WindowUDF, out: &mut Vec<u8>) -> Result<()>;
        fn try_decode_udwf(&self, name: &str, bytes: &[u8]) -> Result<Arc<WindowUDF>>;
        fn try_encode_higher_order_function(&self, udf: &HigherOrderUDF, out: &mut Vec<u8>)
            -> Result<()>;
        fn try_decode_higher_order_function(&self, name: &str, bytes: &[u8])
            -> Result<Arc<HigherOrderUDF>>;
        fn try_encode_expr(&self, expr: &Expr, out: &mut Vec<u8>, context: &PhysicalExprEncodeCtx)
            -> Result<()>;
        fn try_decode_expr(&self, bytes: &[u8], inputs: &[Expr], context: &PhysicalExprDecodeCtx)
            -> Result<Expr>;
    }
}
