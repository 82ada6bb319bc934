; inherits: terraform
