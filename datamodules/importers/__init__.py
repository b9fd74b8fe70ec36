"""From a folder of pictures, a sheet and a labelling tool's files to a cohort."""
