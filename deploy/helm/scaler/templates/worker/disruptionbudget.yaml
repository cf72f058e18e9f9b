{{ include "scaler.disruptionBudget" (list . "worker") }}
