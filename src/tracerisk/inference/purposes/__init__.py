"""Why a trip was made, and whether dynamic prices give it away (Guo et al.)."""
