library(testthat)
library(cegformula)

test_check("cegformula")
