from samples import SAMPLES

from driving_ops_testing.conformance import suite_for

TestConformance = suite_for(SAMPLES)
