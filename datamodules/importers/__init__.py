"""From a folder of images, a sheet and a labelling tool's files to a cohort."""
