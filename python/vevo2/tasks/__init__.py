"""What users ask for, as thin functions over the stages."""
